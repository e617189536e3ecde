"""Words for roles, which are no one's name."""

import re

ROLES = re.split(
    r"\s+",
    """user human kid child chi cgv caregiver parent mother mot father fat adult doctor physician
    nurse patient therapist counselor counsellor client teacher tutor student learner agent operator
    customer caller interviewer interviewee candidate buyer seller persuader persuadee seeker
    supporter helper director matcher giver follower instructor experimenter confederate
    participant moderator host guest wizard apprentice opener responder""",
)
# With `ROLES`, the words of a label that is no one's name. They are model-written.
_ROLE_WORDS = """
advisor adviser advocate analyst applicant assistant author boss brother builder clinician coach
commenter consultant control crew customer daughter defendant describer designer developer editor
employee employer engineer examiner expert facilitator friend grandfather grandmother guesser guide
husband industrial initiator interface investigator judge justice lawyer leader listener manager
marketing member mentee mentor navigator negotiator novice officer owner partner peer petitioner
pilot plaintiff player poster professor project provider pupil receiver recruiter researcher
respondent reviewer sender service sibling sister son speaker staff supervisor support target team
trainee trainer tutee visitor volunteer wife witness worker writer first second left right native
non
"""
_KNOWN = {*ROLES, *_ROLE_WORDS.split()}
_OURS = ("model", "all", "other")  # directions that reading gives


def reads_as_role(label: str) -> bool:
    """Whether it is made of words for roles, single letters and small numbers."""
    return all(word in _KNOWN or re.fullmatch(r"\d\d?|[a-z]", word) for word in _words(label))


def is_no_name(label: str) -> bool:
    """Whether it may be saved: words for roles with at most one letter or number, or a number.

    Letters alone may be initials, several numbers a telephone's, and a symbol a nickname.
    """
    if label in _OURS or re.fullmatch(r"\d\d?", label):
        return True
    words = _words(label)
    others = [word for word in words if word not in _KNOWN]
    has_symbol = re.search(r"[^\w\s.,:;/#()-]", label)
    return reads_as_role(label) and len(others) < min(len(words), 2) and not has_symbol


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", label.lower())
