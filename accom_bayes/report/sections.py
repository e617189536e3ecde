"""The analyses in a report, each as a section of sentences, figures and tables."""

from dataclasses import dataclass, field

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from accom_bayes.bayes import Fit
from accom_bayes.bayes.sentences import MEANING, side
from accom_bayes.controls.categories import by_category
from accom_bayes.controls.groups import by_group
from accom_bayes.controls.ladder import ladder
from accom_bayes.controls.parity import frequentist_check
from accom_bayes.controls.placebo import placebo
from accom_bayes.controls.sensitivity import prior_sensitivity
from accom_bayes.coordination import analyse
from accom_bayes.errors import TooLittleData
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.report import coordination_figures, figures, paper_figures
from accom_bayes.report.study import Study
from accom_bayes.results import Result


@dataclass
class Section:
    """Tables, figures (each with a caption) and traces are keyed by their files' names."""

    sentences: list[str] = field(default_factory=list)
    figures: dict[str, tuple[Figure, str]] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    traces: dict[str, Fit | xr.DataTree] = field(default_factory=dict)
    references: list[str] = field(default_factory=list)
    lead: str = ""
    skipped: str = ""


def trajectories(study: Study) -> Section:
    caption = (
        "Mean similarity of a reply to the turn it answers, and to strangers' turns, with 95% "
        "bands. Beta1 is the distance between the lines, and beta3 is how fast it changes. "
        "The lines rise and fall together, so that distance is better known than the bands suggest."
    )
    return Section(figures={"trajectories": (paper_figures.trajectories(study.table), caption)})


def estimates(study: Study) -> Section:
    fit = study.fit
    caption = "Posterior distributions, with the 95% intervals shaded. The black line is no effect."
    tables = fit.result().tables
    notes = [
        "Beta1 says that partners are alike, which a shared topic or one side's mirroring also "
        f"brings about. {MEANING}",
        "p_direction is the probability that the effect has the sign of its estimate, and "
        "p_in_rope that a difference is smaller than rope, the size that counts as none.",
    ]
    return Section(
        [s for c in fit.contrasts() for term, s in c.sentences.items() if term not in SCORES],
        {"posteriors": (figures.posteriors(fit), caption)},
        {name: table for name, table in tables.items() if name != "variances"},
        notes,
        {"fit": fit},
    )


def spliced(study: Study) -> Section:
    corpus, fit = study.corpus, study.fit
    same = fit if fit.model.spec.name == "paired" else None
    result = study.done["placebo"] = placebo(corpus, fit=same, **study.keywords())
    caption = (
        "Grey: the effects when each speaker is spliced with a stranger's turns, so that no one "
        "can have followed anyone. Colour: the real effect and its 95% interval."
    )
    return _section(study, result, "placebo", (result.plot(), caption))


def controls(study: Study) -> Section:
    result = study.done["ladder"] = ladder(study.corpus, **study.keywords("baseline"))
    caption = (
        "Estimates and 95% intervals. The first three rows tighten the choice of strangers: from "
        "any position, from the same position, and also of the same length. Each later row "
        "changes one thing in the third."
    )
    return _section(study, result, "controls", (result.plot(), caption))


def categories(study: Study) -> Section:
    if study.fit.model.rows.about["measure"] == "syntax":
        raise TooLittleData("The syntax measure has no categories of words.")
    terms = ["beta1", "beta3", *study.fit.scores.keys() & {"uptake", "net_uptake"}]
    result = by_category(study.corpus, terms=terms, **study.keywords("measure"))
    study.done["categories"] = result
    caption = "Each category of words, partially pooled with the others, with 95% intervals."
    figure = paper_figures.category_effects(result)
    return _section(study, result, "categories", (figure, caption))


def groups(study: Study) -> Section:
    column = study.by or _usual_grouping(study.table)
    if isinstance(study.source, pd.DataFrame):
        result = by_group(study.table, column, seed=study.seed, effort=study.effort)
    else:
        result = by_group(study.corpus, column, **study.keywords())
    if result.contrasts.empty:
        raise TooLittleData(f"Only one {column} has enough conversations, so none are compared.")
    study.done["groups"] = column
    caption = f"Each {column} fitted apart, with 95% intervals."
    figure = paper_figures.group_effects(result)
    section = _section(study, result, "groups", (figure, caption))
    section.tables["groups-sizes"] = section.tables.pop("groups-groups")
    return section


def conversations(study: Study) -> Section:
    own = study.fit.conversations(seed=study.seed)
    sentences = [
        f"For {side(row['direction'])}'s replies, {row['estimate']:.0%} of the variance lies "
        f"between conversations ({row['lower']:.0%} to {row['upper']:.0%})."
        for row in study.fit.variances().query("term == 'icc'").to_dict("records")
    ]
    caption = "Each conversation's own estimate, which the model pulls toward the corpus's mean."
    return Section(
        sentences,
        {"spread": (figures.spread(own.effects), caption)},
        {"variances": study.fit.variances(), "share_positive": own.share_positive},
        own.sentences,
    )


def coordination(study: Study) -> Section:
    result = analyse(
        study.corpus, study.pairing.get("lexicon"), seed=study.seed, **study.extraction
    )
    study.done["coordination"] = result
    section = _section(study, result.summary(), "coordination")
    for name, draw in coordination_figures.FIGURES.items():
        caption = (draw.__doc__ or "").partition("\n")[0].rpartition(": ")[2]
        section.figures[f"coordination_{name}"] = (draw(result), caption[:1].upper() + caption[1:])
    section.traces["coordination"] = result.idata
    return section


def predictive(study: Study) -> Section:
    check = study.fit.ppc(seed=study.seed)
    caption = (
        "The data (black) against data replicated from the posterior (colour). Real values are "
        "usually more peaked than a Gaussian; beta1 and beta3 rest on the means in the lower row."
    )
    return Section(
        check.sentences,
        {"predictive_check": (check.plot(), caption)},
        {"predictive_check": check.statistics},
    )


def convergence(study: Study) -> Section:
    fits = {study.fit.model.spec.name: study.fit} | study.fit.scores
    rows = [{"model": name, **fit.diagnostics.to_dict()} for name, fit in fits.items()]
    said = [f"The {name} model converged: {fit.diagnostics}." for name, fit in fits.items()]
    note = "Every other fit on this page passed the same checks; one that fails is never shown."
    return Section(said, tables={"convergence": pd.DataFrame(rows)}, notes=[note])


def priors(study: Study) -> Section:
    if study.fit.model.engine != "collapsed":
        raise TooLittleData("Each fit by Bambi takes minutes: refit with --prior to try others.")
    result = study.done["priors"] = prior_sensitivity(study.fit, **study.effort)
    return _section(study, result, "priors")


def statsmodels(study: Study) -> Section:
    result = frequentist_check(study.table, seed=study.seed, **study.effort)
    study.done["statsmodels"] = result
    section = _section(study, result, "statsmodels")
    section.sentences = section.sentences[:1]
    return section


def _usual_grouping(table: pd.DataFrame) -> str:
    for column in ("source", "model"):
        if column in table and table[column].nunique() > 1:
            return column
    if "topic" in table and "model" in set(table["direction"]):
        return "topic"
    raise TooLittleData("The built-in topics suit chats with an AI. Name a column with --by.")


def _section(
    study: Study, result: Result, name: str, figure: tuple[Figure, str] | None = None
) -> Section:
    """A result's parts, less the notes that the page gives once for all."""
    shared = Result("", {}, notes=study.notes, left_out=study.left_out).footnotes
    return Section(
        result.sentences,
        {name: figure} if figure else {},
        {name if key == "estimates" else f"{name}-{key}": t for key, t in result.tables.items()},
        [note for note in result.footnotes if note not in shared],
    )
