"""The audit's log as tables: false findings by kind and by factor, and power."""

import pandas as pd
from scipy.stats import binom

ALLOWED = 0.07
_SHOWN = 10


def frame(records: list[dict]) -> pd.DataFrame:
    """A row for each run, kind and direction, with the world's factors as `factor_` columns."""
    return pd.DataFrame(
        {name: record[name] for name in ("number", "size")}
        | {f"factor_{name}": value for name, value in record["world"].items()}
        | {"factor_command": record["command"]}
        | row
        for record in records
        for row in record["rows"]
    )


def by_kind(rows: pd.DataFrame) -> pd.DataFrame:
    counts = rows.groupby("kind", sort=False)[["at_risk", "false", "open", "found"]].sum()
    return pd.DataFrame(
        {
            "could be false": counts["at_risk"],
            "false, %": (100 * counts["false"] / counts["at_risk"]).round(1),
            "could be true": counts["open"],
            "found, %": (100 * counts["found"] / counts["open"]).round(),
        }
    )


def by_level(rows: pd.DataFrame) -> pd.DataFrame:
    """Every kind at every level of every factor, the most surprising first.

    `p` is the chance of so many false findings or more, if the true rate were `ALLOWED`.
    """
    risked = rows[rows["at_risk"]].assign(factor_all="all")
    long = risked.melt(["kind", "false"], [*risked.filter(like="factor_")], "factor", "level")
    long = long.dropna().astype({"level": str}).assign(factor=lambda t: t["factor"].str[7:])
    cells = long.groupby(["kind", "factor", "level"])["false"].agg(false="sum", of="size")
    cells["%"] = (100 * cells["false"] / cells["of"]).round(1)
    cells["p"] = binom.sf(cells["false"] - 1, cells["of"], ALLOWED)
    return cells.sort_values("p").reset_index()


def power_of_following(rows: pd.DataFrame) -> pd.DataFrame:
    """How often `fit` names a side that alone takes 10% from the last turn, in 500 chats."""
    rows = rows.query(
        "kind == 'follows' and factor_command == 'fit' and factor_conversations == 500 and "
        "factor_source != 'interviews' and factor_user + factor_model == 0.1 and "
        "factor_user * factor_model == 0 and factor_reach == 'last turn' and "
        "factor_course == 'constant'"
    )
    rows = rows[(rows["direction"] == "user") == (rows["factor_user"] > 0)]
    short = rows["factor_lengths"] == "short " + rows["direction"]
    turns = short.map({True: "shorter", False: "longer"}).mask(rows["factor_lengths"] == "equal")
    # Too few writers wrote enough for 500 conversations of one writer's text.
    size = (rows["size"] >= 500).map({True: "500", False: "about 400, of one writer"})
    by_turns = _share(rows, "found", [size, turns.fillna("equal")])
    return pd.concat([_share(rows, "found", [size, ["all"] * len(rows)]), by_turns]).sort_index()


def scale_of_following(records: list[dict]) -> pd.DataFrame:
    """Where a side takes a share from the last turn: whether its range holds that share, and in
    text with no topic, the median of uptake over it."""
    rows = pd.DataFrame(
        found | {"command": record["command"], "corpus": record["world"]["corpus"]}
        for record in records
        if record["command"] in ("fit", "fit words")
        for found in record.get("ranges", ())
    ).query("last_turn > 0")
    rows["held"] = rows["last_turn"].between(rows["lower"], rows["upper"])
    ratio = (rows["most"] / rows["last_turn"])[rows["corpus"] != "one writer"]
    ratio = ratio.groupby(rows["command"]).median().round(2)
    return _share(rows, "held", "command").assign(uptake_over_share=ratio)


def shares_by_design(records: list[dict]) -> pd.DataFrame:
    """Whether an interval holds the planted share, where that is the same at every turn."""
    rows = pd.DataFrame(
        found | {"reach": record["world"].get("reach", "last turn")}
        for record in records
        if not record["world"].get("rising")
        for found in record.get("shares", ())
    )
    rows["held"] = rows["planted"].between(rows["lower"], rows["upper"])
    by = ["design", "reach", "direction", "planted"]
    return _share(rows, "held", by).assign(median=rows.groupby(by)["estimate"].median().round(3))


def release_checks(rows: pd.DataFrame) -> pd.DataFrame:
    """How often the check fails, by what differs in arm B and by the conversations in an arm."""
    rows = rows[rows["kind"] == "check_fails"]
    rows = rows.assign(fails=rows["found"] | rows["false"])
    return _share(rows, "fails", ["factor_change", "factor_conversations"])


def _share(rows: pd.DataFrame, column: str, by: object) -> pd.DataFrame:
    groups = rows.groupby(by)[column]
    return pd.DataFrame({"corpora": groups.size(), f"{column}, %": (100 * groups.mean()).round()})


def report(records: list[dict]) -> str:
    rows, runs = (
        frame(records),
        pd.DataFrame(records).reindex(columns=["number", "command", "declined"]),
    )
    cells = by_level(rows)
    parts = {
        f"{runs['number'].nunique():,} corpora; runs of each command": runs.groupby("command").agg(
            runs=("number", "size"), declined=("declined", "count")
        ),
        "By kind": by_kind(rows),
        f"The {_SHOWN} highest of {len(cells):,} cells": cells.head(_SHOWN),
    }
    if "fit" in set(runs["command"]):
        parts["A side that alone takes 10% is named"] = power_of_following(rows)
        parts["The range of following, and the planted share"] = scale_of_following(records)
    if any(record.get("shares") for record in records):
        parts["The share by each design, and the planted one"] = shares_by_design(records)
    if "release check" in set(runs["command"]):
        parts["The release check fails"] = release_checks(rows)
    return "\n\n".join(f"{title}\n{table.to_string()}" for title, table in parts.items())
