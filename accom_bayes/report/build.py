"""`write_report`: run the study, section by section, and publish it to a folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Unpack

from accom_bayes.analysis import Analysis, Source
from accom_bayes.bayes import Fit
from accom_bayes.corpus import Corpus
from accom_bayes.errors import AccomError, InputError, TooLittleData
from accom_bayes.output import PathLike, check_folder
from accom_bayes.pairs.turns import check_columns
from accom_bayes.plan import Choices
from accom_bayes.progress import progress
from accom_bayes.questions.grouping import OF_PAIRS, bare
from accom_bayes.report import answer, methods, sections
from accom_bayes.report.page import FILES, PAGE, Chapters, publish
from accom_bayes.report.sections import Section, Study
from accom_bayes.results import Result

type Builder = Callable[[Study], Section]

_ANSWER: dict[str, Builder] = {
    "What is this about?": answer.extent,
    "Are partners more alike than strangers?": partial(answer.about, term="beta1"),
    "Does that grow as they talk?": partial(answer.about, term="beta3"),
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
        "Who follows whom, by role": sections.roles,
        "Topics or groups": sections.groups,
        "Spread across conversations": sections.conversations,
        "Coordination in lasting pairs": sections.lasting_pairs,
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
_WITHOUT_STRANGERS = {
    "Are partners more alike than strangers?": "Are replies like the turn that they answer?",
    "Would strangers show the same?": "Would unrelated turns show the same?",
}


def write_report(
    source: Source,
    folder: PathLike,
    *,
    by: str | None = None,
    banner: str = "",
    names: bool = False,
    overwrite: bool = False,
    **choices: Unpack[Choices],
) -> Result:
    """Write `report.html` in `folder`, with its tables, figures and traces beside it.

    Parameters
    ----------
    source : a corpus; or a similarity table or a fit, for the sections that those support.
    by : the column that groups conversations. By default the corpus, the AI model or the topic.
    banner : a line to show under the title.
    names : show the real names of files and people, in place of neutral labels.
    overwrite : replace files in `folder` that have a report's names and are not a report's.
    **choices : those of `similarities`, with `model` and `effort`.

    Examples
    --------
    >>> result = ab.write_report(fit, "study")
    """
    analysis = Analysis.of(source, choices)
    check_folder(folder, FILES, overwrite)
    analysis = analysis if names else analysis.anonymous([bare(by or "")])
    if not isinstance(analysis.source, Fit):  # every section then has the same model
        model = analysis.plan.model
        analysis = analysis.vary(model=model.but(spec=model.spec or "paired"))
    elif by:
        raise InputError("The option `by` cannot apply to a saved fit: give the conversations.")
    if isinstance(analysis.source, Corpus):
        check_columns([*analysis.turns.columns, *OF_PAIRS], [bare(by)] if by else [])
    study = Study(analysis, by)
    try:
        study.done["fit"] = study.fit
        result = study.fit.result()
    except TooLittleData as reason:
        chapters, result = _coordination_alone(study, reason)
    else:
        chapters = _chapters(study)
    publish(chapters, Path(folder), banner, overwrite)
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
    chapters: Chapters = {chapter: {} for chapter in _EVIDENCE}
    every = [(chapter, *each) for chapter, parts in _EVIDENCE.items() for each in parts.items()]
    for chapter, title, build in progress(every, "Sections"):
        if build is not sections.roles or study.of_groups:
            chapters[chapter][title] = _attempt(build, study)
    chapters = {"The answer": {title: build(study) for title, build in _ANSWER.items()}} | chapters
    said = {} if study.against == "strangers" else _WITHOUT_STRANGERS
    return {
        said.get(chapter, chapter): {said.get(title, title): each for title, each in parts.items()}
        for chapter, parts in chapters.items()
    }


def _attempt(build: Builder, study: Study) -> Section:
    try:
        return build(study)
    except AccomError as reason:
        return Section(skipped=str(reason))


def _coordination_alone(study: Study, reason: TooLittleData) -> tuple[Chapters, Result]:
    """A few long threads are too few for beta1, but may have many lasting pairs."""
    section = _attempt(sections.lasting_pairs, study)
    if section.skipped:
        raise reason
    both = {"Partners against strangers": Section(skipped=str(reason)), "Coordination": section}
    return {"The answer": both}, study.done["coordination"].summary()
