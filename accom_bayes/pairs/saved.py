"""What a plan can still ask of a table that is already made."""

import re
from typing import Any

import pandas as pd

from accom_bayes.corpus.labels import IDS, SIDES, flat, key_for, neutral_columns, present
from accom_bayes.errors import InputError
from accom_bayes.measures import MEASURES, is_several
from accom_bayes.pairs.gaps import about, one_measure, outside, stacked, subset
from accom_bayes.plan import Plan, span


def by_measure(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    names = [str(name) for name in table.get("measure", pd.Series()).dropna().unique()]
    return {name: one_measure(table, name) for name in names} or {"": one_measure(table)}


def narrowed(table: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    """The part of the table that the plan asks for, or why it does not have it."""
    if not (plan.measure or plan.baseline or plan.turns or plan.within):
        return table
    every = by_measure(table)
    parts = [
        every[name] if name in every else one_measure(table, name)
        for asked in plan.measure or every
        for name in (
            [n for n in every if n not in MEASURES and (":" in n) == (":" in asked)]
            if is_several(asked)
            else [asked]
        )
    ]
    if not parts:
        raise InputError("This table has no categories. Make it with the measure `categories`.")
    return stacked([_checked(part, plan) for part in parts])


def _checked(table: pd.DataFrame, plan: Plan) -> pd.DataFrame:
    again = "start from the conversations."
    if plan.baseline and "baseline" in table and (table["baseline"] != plan.baseline).any():
        own = table["baseline"].iloc[0]
        raise InputError(f"This table has the `{own}` baseline. For `{plan.baseline}`, {again}")
    if lacking := [name for name in plan.within if name not in strata(table)]:
        raise InputError(f"This table's strangers need not share {lacking[0]!r}. For that, {again}")
    if plan.turns is None:
        return table
    first, last = plan.turns
    made = Plan(turns=about(table).get("plan", {}).get("turns", about(table).get("window"))).window
    kept = subset(table, table["turn"].between(first, last), outside(plan.turns))
    if first < made[0] or last > made[1] or kept.empty:
        own = f"{table['turn'].min()}-{table['turn'].max()}"
        raise InputError(f"This table has turns {own}. For {span(plan.turns)}, {again}")
    about(kept)["window"] = [first, min(last, int(kept["turn"].max()))]
    about(kept)["plan"] = about(kept).get("plan", {}) | {"turns": plan.record()["turns"]}
    return kept


def strata(table: pd.DataFrame) -> list[str]:
    """The columns that its strangers share. Tables from 0.1 record one name, or none."""
    within = about(table).get("within") or []
    return [within] if isinstance(within, str) else within


def with_record(table: pd.DataFrame, **facts: Any) -> pd.DataFrame:
    """The table, after setting these facts in its record and in that of each measure."""
    record = about(table) | facts
    if each := record.get("by_measure"):
        record["by_measure"] = {name: part | facts for name, part in each.items()}
    table.attrs = {"accom": record}
    return table


def as_saved(table: pd.DataFrame, names: bool) -> pd.DataFrame:
    """With neutral labels; or with `names`, with the key that later files will need."""
    key = present(table, key_for([about(table).get("private")], [table]))
    if names:
        return with_record(table, private=key)
    given = flat({side: key[side] for side in SIDES if side in key}).values()
    return with_record(
        neutral_columns(table, key),
        private={},
        neutral_labels=sorted({*neutral_labels(table), *given}),
        generated_ids=IDS in key or has_generated_ids(table),
    )


def neutral_labels(table: pd.DataFrame) -> list[str]:
    """Directions that were numbered on saving. Earlier releases did not record which."""
    directions = map(str, table["direction"].unique())
    likely = [name for name in directions if re.fullmatch(r"speaker \d+", name)]
    return about(table).get("neutral_labels", likely)


def has_generated_ids(table: pd.DataFrame) -> bool:
    """Whether its conversations' ids are our own numbers. Earlier releases did not record it."""
    if "generated_ids" in about(table):
        return about(table)["generated_ids"]
    ids = pd.Series(table["conversation"].unique()).astype(str)
    return bool(ids.str.fullmatch(r"chat \d+/\d+").any())
