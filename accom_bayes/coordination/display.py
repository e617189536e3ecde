"""The tables as people read them: titled, rounded, and with intervals in one cell."""

from collections.abc import Iterator
from string import Formatter
from typing import TYPE_CHECKING

import pandas as pd

from accom_bayes.coordination.headline import EVERYONE
from accom_bayes.coordination.published import KINDS
from accom_bayes.results import Result

if TYPE_CHECKING:
    from accom_bayes.coordination.result import Coordination

_SPAN = "{estimate:+.3f} [{lower:+.3f}, {upper:+.3f}]"
_FINE = _SPAN.replace(".3f", ".4f")
_MISSING = "-"
_MOST = 10

_INFLUENCE = "Accommodation and influence, allowing for length"
_PUBLISHED = "As published"
_IMBALANCE = "Published influence and symmetry, beside shuffled replies"
_COMPARISONS = "Published differences between dimensions"
_STATUS = "Published influence and status"
_KEYS = {
    _INFLUENCE: "Brackets hold 95% intervals. The size of influence is never estimated as zero: "
    "its p says whether there is any.",
    _PUBLISHED: "Published figures allow neither for length nor for people who are in many pairs.",
    _IMBALANCE: "Noise alone makes the published t large. Shares in parentheses are after shuffling.",
    _COMPARISONS: f"Of the differences with Holm's p under 0.05, the {_MOST} clearest are shown.",
    _STATUS: "For status, each category's strongest correlation is shown, then how often a "
    "decision tree and the majority class name the more influential of two.",
}


def shown(result: "Coordination") -> Result:
    tables = {
        title: table
        for title, table in (*_posterior(result), *_published(result))
        if (table.drop(columns="category") != _MISSING).any(axis=None)
    }
    notes = [key for title, key in _KEYS.items() if title in tables] + result.notes
    if checks := result.diagnostics:
        notes.append(
            f"All posteriors converged: R-hat at most {checks['max_rhat']:.3f}, ESS at least "
            f"{min(checks['min_ess_bulk'], checks['min_ess_tail']):.0f}, no divergences."
        )
    return Result("Coordination", tables, result.sentences, notes, result.left_out)


def _posterior(result: "Coordination") -> Iterator[tuple[str, pd.DataFrame]]:
    adjusted, contrasts = result.adjusted, result.contrasts
    overall = adjusted["direction"] == EVERYONE
    means = _cells(adjusted[overall], {"accommodation": _FINE, "pairs": "{pairs:,.0f}"})
    sizes = {"size of influence": _FINE.replace("+", ""), "p": "{p_value:.4f}"}
    yield _INFLUENCE, means.merge(_cells(result.influence, sizes), how="left").fillna(_MISSING)
    yield "Accommodation by group", _wide(adjusted[~overall], "direction", _FINE)
    named = contrasts.assign(name=contrasts["direction"].astype(str) + ", less the reverse")
    yield "Differences between groups", _wide(named, "name", _FINE)
    shares = _wide(result.symmetry, "kind", "{estimate:.0%} [{lower:.0%}, {upper:.0%}]")
    yield "Kinds of symmetry, as posterior shares of dyads", shares


def _published(result: "Coordination") -> Iterator[tuple[str, pd.DataFrame]]:
    cohesion = _cells(result.cohesion, {"cohesion": _SPAN, "Fisher p": "{p_value:.2g}"})
    scores = {"accommodation": _SPAN, "t-test p": "{p_value:.2g}", "pairs": "{pairs:,}"}
    scores["too few replies"] = "{pairs_below_threshold:,}"
    yield _PUBLISHED, cohesion.merge(_cells(result.accommodation, scores))

    imbalance = {"dyads": "{dyads:,}", "t": "{t:.1f}"}
    imbalance["t shuffled"] = "{t_shuffled:.1f} [{t_shuffled_lower:.1f}, {t_shuffled_upper:.1f}]"
    imbalance |= {kind: f"{{{kind}:.0%}} ({{{kind}_shuffled:.0%}})" for kind in KINDS}
    yield _IMBALANCE, _cells(result.imbalance[result.imbalance["dyads"] > 0], imbalance)

    clear = result.comparisons[result.comparisons["p_holm"] < 0.05].sort_values("p_holm")
    compared = {"less": "{versus}", "difference": "{difference:+.3f}", "Holm p": "{p_holm:.2g}"}
    yield _COMPARISONS, _cells(clear.head(_MOST), compared)

    status = result.status.dropna(subset="estimate")
    strongest = status["estimate"].abs().groupby(status["category"], sort=False).idxmax()
    correlation = {"attribute": "{attribute}", "r": _SPAN.replace(".3f", ".2f")}
    tree = _cells(result.prediction, {"tree": "{accuracy:.0%}", "majority": "{majority:.0%}"})
    yield _STATUS, _cells(status.loc[strongest], correlation).merge(tree)


def _cells(table: pd.DataFrame, formats: dict[str, str]) -> pd.DataFrame:
    rows = table.to_dict("records")
    columns = {
        title: [_format(template, row) for row in rows] for title, template in formats.items()
    }
    return pd.DataFrame({"category": list(table["category"]), **columns}, dtype=object)


def _format(template: str, row: dict) -> str:
    """As much of the cell as is known: an estimate may lack its interval."""
    for part in (template, template.split(" ")[0]):
        if all(pd.notna(row[name]) for _, name, _, _ in Formatter().parse(part) if name):
            return part.format(**row)
    return _MISSING


def _wide(table: pd.DataFrame, across: str, template: str) -> pd.DataFrame:
    long = _cells(table, {"cell": template}).assign(across=table[across].to_numpy())
    wide = long.pivot(index="category", columns="across", values="cell")
    wide = wide.reindex(index=long["category"].unique(), columns=long["across"].unique())
    return wide.fillna(_MISSING).rename_axis(columns=None).reset_index()
