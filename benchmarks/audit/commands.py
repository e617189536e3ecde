"""The commands that are audited: how each is run, and which findings it may print."""

import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import accom_bayes as ab
from accom_bayes.bayes.answer import FOLLOWING, LIKENESS, TRACKING
from accom_bayes.bayes.course import COURSE
from accom_bayes.report.build import QUICK_LEVELS
from accom_bayes.results import Result

from .designs import DesignWorld, plant_design
from .experiments import plant_experiment
from .forums import FORUM_KINDS, ForumWorld, plant_forum, run_forum
from .meetings import plant_meetings
from .outcomes import OUTCOME, OUTCOME_COMMANDS
from .planting import Planted, plant, plant_arms
from .restyled import RestyledWorld, plant_restyled, run_restyled

# Half the default draws. A fit that they leave unconverged is sampled again, as any is.
EFFORT = {"chains": 2, "draws": 1000, "tune": 200}
LIMIT = 0.02  # of the release check
_FIT = (*LIKENESS, *TRACKING, *FOLLOWING, *COURSE, "following_range")
_FIT += ("sides_differ",)
_WORDING = ("shares_wording", "takes_up_wording")
_DYNAMICS = ("decays", "lasts", "shifts")
_DIFFERENCES = ("likeness_differs", "tracking_differs", "no_difference")


@dataclass(frozen=True)
class Command:
    """`run` takes the corpus, and `weight` is how often it is drawn: slow commands less often."""

    run: Callable[[ab.Corpus], Any]
    kinds: tuple[str, ...]
    weight: float
    plant: Callable[..., Planted] = plant
    column: str = "strength"  # that its findings may be about
    world: Callable[[np.random.Generator], Any] | None = None  # draws one, if it has its own kind


def _fit(measure: str | None = None) -> Callable[[ab.Corpus], Result]:
    return lambda corpus: ab.Model(ab.similarities(corpus, measure=measure)).fit(**EFFORT).result()


def _with_effort(question: Callable[..., Result], **options: Any) -> Callable[[ab.Corpus], Result]:
    return lambda corpus: question(corpus, effort=EFFORT, **options)


def _dynamics(corpus: ab.Corpus) -> Result:
    """Adoption is asked of the 150th to the 350th commonest words."""
    text = corpus.texts(corpus.turns.index.to_numpy()).str.to_lowercase()
    counts = Counter(text.str.extract_all(r"[a-z]{4,}").explode().drop_nulls())
    common = sorted(counts, key=lambda word: (-counts[word], word))
    return ab.dynamics(corpus, words=common[150:350:5] or common[-5:])


def _report(corpus: ab.Corpus) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        return ab.write_report(corpus, folder, effort=EFFORT)


def _experiment(direction: str, term: str, **design: bool) -> Command:
    run = _with_effort(ab.compare, by="arm", primary=term, term=term, direction=direction)
    pairs = "tracking_differs" if term == "uptake" else "likeness_differs"
    kinds = ("arms_differ", pairs, "no_difference")
    return Command(run, kinds, 2, partial(plant_experiment, **design))


FIT = Command(_fit(), _FIT, 0)  # run on every corpus of one arm and two sides
COMMANDS = {
    "levels": Command(
        _with_effort(ab.by_measure, measure=QUICK_LEVELS),
        ("alike", "unlike", "tracks", *FOLLOWING, *COURSE),
        6,
    ),
    "report": Command(_report, (*_FIT, *_WORDING, *_DYNAMICS), 1),
    "fit words": Command(_fit("words"), _FIT, 8),
    "fit function_words": Command(_fit("function_words"), _FIT, 4),
    **{f"fit {name}": Command(_fit(name), _FIT, 1) for name in ("lsm", "rlsm", "expressions")},
    # These need the parser or the embedding model, and are run only if named.
    **{f"fit {name}": Command(_fit(name), _FIT, 0) for name in ("lemmas", "pos", "syntax")},
    "fit meaning": Command(_fit("meaning"), _FIT, 0),
    "uptake": Command(_with_effort(ab.uptake, categories=False), (*_FIT, *_WORDING), 12),
    "categories": Command(
        _with_effort(ab.by_category),
        ("alike", "unlike", "tracks", "tracks_inversely", "follows"),
        2,
    ),
    "dynamics": Command(_dynamics, (*_DYNAMICS, *COURSE, "adopts"), 15),
    "outcome": Command(lambda corpus: ab.outcome(corpus, "liking"), OUTCOME, 8, column="liking"),
    "outcome of length": Command(
        lambda corpus: ab.outcome(corpus, "wordiness"), OUTCOME, 5, column="wordiness"
    ),
    **{name: Command(*parts) for name, parts in OUTCOME_COMMANDS.items()},
    "placebo": Command(
        _with_effort(ab.placebo, splices=20),
        ("alike", "unlike", "tracks", "tracks_inversely", "follows"),
        1,
    ),
    "controls": Command(_with_effort(ab.ladder), _FIT, 1),
    "check": Command(lambda corpus: ab.frequentist_check(ab.similarities(corpus), **EFFORT), (), 1),
    "fit by number": Command(
        _with_effort(ab.by_group, column="strength"), ("changes_with", *_DIFFERENCES), 2
    ),
    "fit by arm": Command(_with_effort(ab.by_group, column="arm"), _DIFFERENCES, 3, plant_arms),
    "compare": Command(
        _with_effort(ab.compare, by="arm", randomised=True),
        (*_DIFFERENCES, "adapts"),
        9,
        plant_arms,
    ),
    "release check": Command(
        _with_effort(ab.compare, by="arm", fail_above=LIMIT),
        (*_DIFFERENCES, "check_fails", "check_passes"),
        11,
        plant_arms,
    ),
    "coordination": Command(run_forum, FORUM_KINDS, 16, plant_forum, world=ForumWorld.drawn),
    **{
        name: Command(
            partial(ab.adaptation, randomised=name == "randomised partners"),
            (kind, "adapts_increasingly"),
            weight,
            plant_design,
            world=partial(DesignWorld.drawn, design),
        )
        for name, design, kind, weight in (
            ("unseen", "unseen", "adapts", 6),
            ("partners", "partners", "moves_with_habits", 4),
            ("randomised partners", "assigned partners", "adapts", 2),
        )
    },
    "experiment": _experiment("model", "uptake"),
    "experiment within": _experiment("model", "uptake", within=True),
    "experiment, uneven": _experiment("model", "uptake", within=True, uneven=True),
    "experiment, uneven, on beta1": _experiment("model", "beta1", within=True, uneven=True),
    "experiment, small arm": _experiment("model", "uptake", small=True),
    "experiment on beta1": _experiment("model", "beta1"),
    "experiment on labels": _experiment("both", "uptake", within=True, labels=True),
    "restyled": Command(
        run_restyled, ("adapts",), 4, plant_restyled, world=partial(RestyledWorld.drawn, False)
    ),
    "meetings": Command(_fit(), _FIT, 2, plant_meetings),
    "roles": Command(_with_effort(ab.by_role), ("alike", "tracks", "follows"), 2, plant_meetings),
}
