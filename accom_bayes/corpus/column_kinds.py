"""What a column's name says of it. The lists are model-written."""

import re
from functools import lru_cache


def word_list(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each has its own people.
SITES = word_list(
    """school site lab laboratory cohort university college clinic hospital centre center
    institution classroom campus"""
)
# One conversation cannot lie in two of these.
PLACES = SITES | word_list("study experiment dyad pair couple family game")
# Nor in two of these, but the word may also label a message, as `class` does.
UNITS = PLACES | word_list(
    """class course group team batch country region district city location room company department
    teacher file filename recording corpus dataset"""
)
OTHER_PEOPLE = UNITS - word_list("game file filename recording batch room location")
# The same people may hold a conversation at each of these.
SITTINGS = word_list("session visit wave lesson meeting interview")
# And may go through several of these, in one conversation or in many.
OCCASIONS = SITTINGS | word_list(
    "phase stage round trial block part task episode repetition day date week month year period"
)
CONDITIONS = word_list("condition arm treatment")
# Their values are no one's name, nor a file's, so they may be saved as part of an id.
IN_IDS = (SITES | OCCASIONS | CONDITIONS | word_list("class study experiment game")) - {"date"}
CALLS = word_list("call request trace span")
# These differ between the calls of one conversation, so they are not its conditions.
_OF_A_CALL = CALLS | word_list(
    """time timestamp date datetime created updated at start end latency duration elapsed ms seconds
    tokens usage cost status finish stop fingerprint title name summary url uuid hash turn turns
    step index length count messages"""
)
_FILLERS = word_list("id ids no nr num number name code idx")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """Those of `schoolID`, `school_id` and `schoolid` are the same."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[a-z]{3})(?=id$)", " ", name)
    return tuple(re.findall(r"[^\W\d_]+", spaced.casefold()))


def is_one_of(name: str, kinds: frozenset[str]) -> bool:
    """Whether it names such a thing, as `study_site_id` does and `school_grade` does not."""
    telling = [word for word in words(name) if word not in _FILLERS]
    return bool(telling) and telling[-1] in kinds


def describes_a_call(name: str) -> bool:
    return name == "id" or ("model" not in words(name) and not _OF_A_CALL.isdisjoint(words(name)))
