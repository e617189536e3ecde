"""Change over turns without a baseline: means by turn, and each conversation's own slope."""

import numpy as np
import pandas as pd
from scipy import stats

from accom_bayes.inference.bootstrap import Bootstrap
from accom_bayes.inference.classical import t_interval
from accom_bayes.inference.clusters import Sums
from accom_bayes.pairs.designs import design_of
from accom_bayes.pairs.gaps import directions
from accom_bayes.plan import DEFAULT_SEED
from accom_bayes.questions.cell_means import cell_means
from accom_bayes.replication.robust import by_conversation


def own_rows(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["is_within"] == 1]


def means_by_turn(rows: pd.DataFrame, column: str = "similarity") -> pd.DataFrame:
    """The mean of a column at each direction and turn, with its 95% interval."""
    means = {
        direction: cell_means(part, column, "turn", Bootstrap(DEFAULT_SEED))
        for direction, part in directions(design_of("matched").clustered(rows))
    }
    return pd.concat(means, names=["direction", "turn"]).reset_index()


def conversation_slopes(rows: pd.DataFrame, column: str = "similarity") -> pd.DataFrame:
    """Each conversation's least-squares slope on turn, by direction; blank with only one turn."""
    keys = [rows["direction"], rows["conversation"]]
    values = rows[["turn", column]].astype(float)
    turn, value = (values - values.groupby(keys, observed=True).transform("mean")).to_numpy().T
    products = pd.DataFrame({"xy": turn * value, "xx": turn**2}, rows.index)
    sums = products.groupby(keys, observed=True).sum()
    # Rounded, so that a flat conversation is not counted as rising by a rounding error.
    return (sums["xy"] / sums["xx"].where(sums["xx"] > 0)).round(14).reset_index(name="slope")


def slope_test(rows: pd.DataFrame, column: str = "similarity") -> pd.DataFrame:
    """The one-sample t-test of those slopes, and the share that are positive."""
    tests = []
    for direction, part in directions(conversation_slopes(rows, column)):
        slopes = part["slope"].dropna()
        mean, sd, df = slopes.mean(), slopes.sem(), len(slopes) - 1
        t = mean / sd if sd > 0 else np.nan
        tests.append(
            {"direction": direction, "term": "slope", **t_interval(mean, sd, df)}
            | {"t": t, "df": df, "p": 2 * stats.t.sf(abs(t), df)}
            | {"share_positive": (slopes > 0).mean(), "without_slope": len(part) - len(slopes)}
            | {"method": "t-test"}
        )
    return pd.DataFrame(tests)


def length_and_similarity(table: pd.DataFrame, lengths: pd.Series) -> pd.DataFrame:
    """Each conversation's mean similarity by direction, and its `length` from `lengths`, by id."""
    grouped = own_rows(table).groupby(["direction", "conversation"], observed=True)
    means = grouped["similarity"].mean().reset_index()
    return means.assign(length=lengths[means["conversation"]].to_numpy(float))


def survivorship(means: pd.DataFrame) -> pd.DataFrame:
    """Pearson's correlation of the two; blank where every conversation is as long as the next."""
    tests = []
    for direction, rows in directions(means):
        row: dict[str, object] = {"direction": direction, "term": "r", "conversations": len(rows)}
        if len(rows) > 3 and rows[["length", "similarity"]].nunique().min() > 1:
            test = stats.pearsonr(rows["length"], rows["similarity"])
            lower, upper = test.confidence_interval()
            row |= {"estimate": test.statistic, "lower": lower, "upper": upper, "p": test.pvalue}
        tests.append(row)
    columns = ["direction", "term", "conversations", "estimate", "lower", "upper", "p"]
    return pd.DataFrame(tests, columns=columns).assign(method="Pearson")


def correlation_draws(means: pd.DataFrame, bootstrap: Bootstrap) -> np.ndarray:
    """The Bayesian bootstrap of that correlation, for one direction."""
    values = means[["length", "similarity"]]
    x = np.column_stack([np.ones(len(means)), values - values.mean()])

    def correlation(sums: np.ndarray) -> np.ndarray:
        spread = sums[..., 1:, 1:] - sums[..., 1:, :1] * sums[..., :1, 1:] / sums[..., :1, :1]
        return spread[..., 0, 1:] / np.sqrt(spread[..., 0, :1] * spread[..., 1, 1:]).clip(1e-300)

    sums = Sums.of(by_conversation(means), x, x)
    return bootstrap.draws(correlation, sums, lambda parts: parts[..., 0, :1])[:, 0].clip(-1, 1)
