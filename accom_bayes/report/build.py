"""`write_report`: run the study, section by section, and publish it to a folder."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from accom_bayes.bayes import Fit
from accom_bayes.bayes.sampling import choose_seed
from accom_bayes.errors import AccomError, TooLittleData
from accom_bayes.output import PathLike
from accom_bayes.report import answer, methods, sections
from accom_bayes.report.page import PAGE, Chapters, publish
from accom_bayes.report.sections import Section
from accom_bayes.report.study import Source, Study
from accom_bayes.results import Result

log = logging.getLogger(__name__)

type Builder = Callable[[Study], Section]

_ANSWER: dict[str, Builder] = {
    "Are partners more alike than strangers?": answer.alike,
    "Does that grow as they talk?": answer.growing,
    "Who follows whom?": answer.following,
    "How sure is that?": answer.how_sure,
}
_EVIDENCE: dict[str, dict[str, Builder]] = {
    "The estimates": {
        "Similarity over turns": sections.trajectories,
        "Posteriors and contrasts": sections.estimates,
    },
    "Would strangers show the same?": {
        "Placebo": sections.spliced,
        "Ladder of controls": sections.controls,
    },
    "Where the effects lie": {
        "Categories of words": sections.categories,
        "Topics or groups": sections.groups,
        "Spread across conversations": sections.conversations,
        "Coordination in lasting pairs": sections.coordination,
    },
    "Checks on the model": {
        "Predictive check": sections.predictive,
        "Convergence": sections.convergence,
        "Sensitivity to priors": sections.priors,
        "The statsmodels check": sections.statsmodels,
    },
    "Data and methods": {
        "What was read and what was left out": methods.what_was_read,
        "Methods, for a manuscript": methods.methods,
    },
}


def write_report(
    source: Source,
    folder: PathLike,
    *,
    seed: int | None = None,
    by: str | None = None,
    banner: str = "",
    model: dict[str, Any] | None = None,
    effort: dict[str, Any] | None = None,
    **pairing: Any,
) -> Result:
    """Write `report.html` in `folder`, with its tables, figures and traces beside it.

    Parameters
    ----------
    source : a corpus; or a similarity table or a fit, for the sections that those support.
    by : the column that groups conversations. By default the corpus, the AI model or the topic.
    banner : a line to show under the title.
    model, effort : keywords for `Model` and for `Model.fit`.
    **pairing : keywords for `similarities`.

    Examples
    --------
    >>> ab.write_report(ab.read("chats.jsonl"), "study", seed=1)
    """
    if seed is None:
        seed = source.seed if isinstance(source, Fit) else choose_seed(None)
    study = Study(source, seed, by, model or {}, effort or {}, pairing)
    Path(folder).mkdir(parents=True, exist_ok=True)
    try:
        result = study.fit.result()
    except TooLittleData as reason:
        chapters, result = _coordination_alone(study, reason)
    else:
        chapters = _chapters(study)
    publish(chapters, Path(folder), banner)
    built = [(title, s) for chapter in chapters.values() for title, s in chapter.items()]
    skipped = {title: section.skipped for title, section in built if section.skipped}
    page = Path(folder) / PAGE
    return Result(
        f"Wrote {page}",
        {name: result.tables[name] for name in ("estimates", "contrasts") if name in result.tables},
        result.sentences,
        [f"Not in the report: {title.lower()}. {why}" for title, why in skipped.items()],
        result.left_out,
        result.facts | {"page": str(page), "skipped": skipped},
    )


def _chapters(study: Study) -> Chapters:
    total, count = sum(map(len, _EVIDENCE.values())), 0
    chapters: Chapters = {}
    for chapter, builders in _EVIDENCE.items():
        for title, build in builders.items():
            count += 1
            log.info("[%d/%d] %s", count, total, title)
            chapters.setdefault(chapter, {})[title] = _attempt(build, study)
    return {"The answer": {title: build(study) for title, build in _ANSWER.items()}} | chapters


def _attempt(build: Builder, study: Study) -> Section:
    try:
        return build(study)
    except AccomError as reason:
        return Section(skipped=str(reason))


def _coordination_alone(study: Study, reason: TooLittleData) -> tuple[Chapters, Result]:
    """A few long threads are too few for beta1, but may have many lasting pairs."""
    section = _attempt(sections.coordination, study)
    if section.skipped:
        raise reason
    both = {"Partners against strangers": Section(skipped=str(reason)), "Coordination": section}
    return {"The answer": both}, study.done["coordination"].summary()
