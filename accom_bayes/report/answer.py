"""The report's opening: the answer and its figure, the grades of evidence, and the sizes."""

from pathlib import Path

import pandas as pd

from accom_bayes import measures
from accom_bayes.bayes.caveats import caveats
from accom_bayes.pairs.gaps import pooled_sd
from accom_bayes.questions.levels import with_sizes
from accom_bayes.report import figures
from accom_bayes.report.sections import Section, Study
from accom_bayes.results import within
from accom_bayes.sentences import AGAINST, at_the_edge, capital, counted, listed, side
from accom_bayes.verdict import POSITIVE, grades

SHOWN, NOT_SHOWN, UNTESTABLE = "shown", "not shown", "untestable here"
# Each grade's terms, all of which must be positive, and what it means.
_GRADES = {
    "Alike": (["beta1"], "A reply is more like the turn it answers than like {other}."),
    "Tracks": (["uptake"], "It moves with the partner's last turn. A shared topic does that too."),
    "Follows": (["uptake", "net_uptake"], "It follows more than it leads, in style or in topic."),
    "Takes up wording": (["form_choice"], "Of two equivalent forms, it picks the partner's."),
}
_NO_YARDSTICK = "The reference values come from the defaults and many speakers, so do not apply."
# Made by benchmarks/yardsticks.py.
YARDSTICKS = Path(__file__).with_name("yardsticks.csv")


def _answer(study: Study) -> list[str]:
    fragile = study.done["ladder"].fragile if "ladder" in study.done else []
    verdicts = study.estimates.set_index(["term", "direction"])["verdict"]
    follows = grades(study.estimates)["follows"]
    # Where a side follows, the answer claims nothing of the others' uptake.
    doubted = [
        term
        for term, who in fragile
        if verdicts.get((term, who)) != "unclear"
        and ("uptake" not in term or follows.get(who) or not follows.any())
    ]
    return study.fit.answer(study.estimates, doubted)


def _elsewhere(rows: pd.DataFrame) -> list[str]:
    """One sentence on the levels after the first, if there are any."""
    each = {str(level).lower(): grades(part) for level, part in rows.groupby("level", sort=False)}
    if not (each := dict([*each.items()][1:])):
        return []
    claims: dict[str, list[str]] = {}
    for level, shown in each.items():
        who = [side(direction) for direction in shown.index[shown["alike"]]]
        if who and len(who) < len(shown):
            claims.setdefault(f"likeness is shown for {listed(who)}", []).append(level)
        elif who:
            claims.setdefault("replies are like the turn they answer", []).append(level)
    for level, shown in each.items():
        for direction in shown.index[shown["follows"]]:
            claims.setdefault(f"{side(direction)} follows", []).append(level)
    said = "; ".join(f"{claim} in {listed(levels)}" for claim, levels in claims.items())
    return [f"At other levels, {said or 'neither likeness nor following is shown'}."]


def glance(study: Study) -> Section:
    rows, said = _levels(study), _answer(study)
    caption = (
        "Estimates and 95% intervals. A filled dot is clear of zero; below the first row, that "
        "allows for the number of levels. Being followed makes net uptake negative."
    )
    return Section(
        said[:2] + (_elsewhere(rows) or said[2:]),
        {"answer": (figures.glance(rows), caption)},
        narrow=figures.glance(rows, narrow=True),
    )


def evidence(study: Study) -> Section:
    fit, facts = study.fit, study.fit.model.rows.about
    pooled = fit.model.estimands.pooled
    rows = fit.average() if pooled else study.estimates
    sides, wording = rows["direction"].unique(), study.done.get("wording")
    rows = pd.concat([rows, wording.estimates]) if wording else rows
    verdicts = rows.set_index(["direction", "term"])["verdict"]
    other = AGAINST[study.against][0]
    table = pd.DataFrame(
        {"grade": grade, "meaning": meaning.format(other=other)}
        | {capital(side(d)): _grade([verdicts.get((d, term)) for term in terms]) for d in sides}
        for grade, (terms, meaning) in _GRADES.items()
    )
    why = [study.skipped.get("wording", ""), fit.why_no_uptake]
    if not wording and not why[0]:
        why[0] = "Wording needs the conversations, and the section `wording`."
    growth = _answer(study)[2:] if _elsewhere(_levels(study)) else []
    notes = [
        *growth,
        f"The first three grades are in {measures.level(facts)}. “Not shown” does not mean that "
        "there is no effect. That a side adapts takes an experiment to show.",
        *filter(None, why[::-1]),
        *at_the_edge(study.estimates),
        *caveats(fit.model),
        *(study.done[name].overall for name in ("placebo", "ladder") if name in study.done),
        *(study.done["priors"].sentences if "priors" in study.done else ()),
    ]
    return Section(grades=table, notes=notes)


def whom(study: Study) -> Section:
    facts = study.fit.model.rows.about
    size = f"{facts['pairs']:,} replies in {counted(facts['conversations'], 'conversation')}"
    said = f"The results rest on {size}."
    if study.against == "strangers":
        said += " They hold for conversations like these, and say nothing of any one speaker."
    return Section([" ".join([said, *study.fit.scope])], notes=facts["notes"])


def sizes(study: Study) -> Section:
    rows, facts = _levels(study), study.fit.model.rows.about
    if "d" not in rows or rows["d"].isna().all():
        return Section(skipped="A standardised size needs the similarities, not a saved fit.")
    rows, known = rows[rows["term"] == "beta1"], pd.read_csv(YARDSTICKS)
    features, plan = facts.get("features", {}), facts.get("plan", {})
    usual = (facts["baseline"], study.against, plan.get("turns")) == ("matched", "strangers", "all")
    usual &= not any(plan.get(name) for name in ("drop_copied", "content_words", "keep_repeats"))
    usual &= features.get("tokeniser") == "default" and "your" not in measures.level(facts)
    said = []
    for row in rows[rows["measure"] == facts["measure"]].to_dict("records"):
        ends = row["d_lower"], row["d_upper"]
        d, lower, upper = (within(value, row["d"], *ends) for value in (row["d"], *ends))
        who = "the average role" if study.fit.model.estimands.pooled else side(row["direction"])
        text = f"Likeness is {d} standard deviations ({lower} to {upper}) for {who}"
        if usual and len(others := known[known["measure"] == row["measure"]]):
            below, above = (others["d"] < ends[0]).sum(), (others["d"] > ends[1]).sum()
            text += f": above {below} and below {above} of {len(others)} reference values"
        said.append(f"{text}.")
    note = f"`d` is beta1 in standard deviations of similarity, here in {measures.level(facts)}. "
    if not usual:
        return Section(
            said,
            notes=[note + _NO_YARDSTICK],
        )
    note += (
        "The reference values are each side's in seven mostly English corpora, which are no random "
        "sample of talk. One that lies inside the interval counts as neither above nor below."
    )
    known = known[known["measure"].isin(rows["measure"])]
    grid = known.pivot_table("d", ["corpus", "direction"], "measure", sort=False)
    here = rows.assign(corpus="This study").pivot_table(
        "d", ["corpus", "direction"], "measure", sort=False
    )
    table = (
        pd.concat([here, grid]).round(2).rename(columns=measures.PLAIN).rename_axis(columns=None)
    )
    return Section(said, tables={"sizes": table.reset_index()}, notes=[note])


def _grade(verdicts: list[str | None]) -> str:
    if None in verdicts:
        return UNTESTABLE
    return SHOWN if set(verdicts) == {POSITIVE} else NOT_SHOWN


def _levels(study: Study) -> pd.DataFrame:
    """Estimates by `measure`, with `d` where there is a table."""
    fit = study.fit
    name = fit.model.rows.about["measure"]
    if fit.model.estimands.pooled:
        rows = fit.average().assign(measure=name)
        if study.has_table():
            scale = pooled_sd(study.analysis.table)
            rows[["d", "d_lower", "d_upper"]] = rows[["estimate", "lower", "upper"]] / scale
    elif "levels" in study.done:
        rows = study.done["levels"].estimates
    else:
        rows = with_sizes(fit, study.analysis.table) if study.has_table() else study.estimates
        rows = rows.assign(measure=name)
    labels = measures.PLAIN | {name: measures.level(fit.model.rows.about)}
    return rows.assign(level=[capital(labels.get(each, each)) for each in rows["measure"]])
