"""A model's replies that have unseen draws, measured so that nothing tells the seen one apart."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

from accom_bayes.analysis import Analysis, start
from accom_bayes.corpus.excerpts import excerpts
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.pairs import Turns
from accom_bayes.questions.adaptation.usage import Usage, usages


@dataclass(frozen=True)
class Draws:
    """(occasion, feature) summaries of each reply's draws, the seen one among them.

    Attributes
    ----------
    mean : of the draws that have a value.
    chance : the seen one's value, less that mean.
    excess_spread : the square of that, less the mean square of all the draws' deviations.
    trust : that of the shortest draw; 0 unless the seen one and another have a value.
    """

    mean: np.ndarray
    chance: np.ndarray
    excess_spread: np.ndarray
    trust: np.ndarray


@dataclass(frozen=True)
class Occasions:
    """An occasion is one such reply. The arrays of rows index the `Usage`s.

    A draw is measured whole. Leaving out what the user then pasted would change the seen one alone.
    The user's answer is measured without the runs that it shares with any of the draws.

    Attributes
    ----------
    rows : for each occasion, `cluster`, `stratum`, and the seen `reply` and the `answer` to it as
        rows of the corpus. Where no one answers, that is -1.
    turn_rows : (turn,) where each turn of the corpus is, whole.
    draw_rows : (draw,) where each draw is. An occasion's are together, with the seen one first.
    starts : (occasion,) where they begin in `draw_rows`.
    answer_rows : (occasion,) where the answer's own words are. They are blank if there is none.
    """

    usages: list[Usage]
    rows: pd.DataFrame
    turn_rows: np.ndarray
    draw_rows: np.ndarray
    starts: np.ndarray
    answer_rows: np.ndarray

    @classmethod
    def of(cls, analysis: Analysis, unseen: pl.DataFrame) -> "Occasions":
        """`unseen` has the `turn` and `text` of each unseen draw."""
        corpus, turns = analysis.corpus, analysis.layout
        rows = _occasions(turns, unseen["turn"].unique().sort().to_numpy(), analysis.plan.within)
        spoken = pl.DataFrame({"turn": np.arange(len(turns.turn)), "text": corpus.texts()})
        whole = pl.concat([spoken, unseen.select("turn", "text")]).sort("turn", maintain_order=True)
        turn = whole["turn"].to_numpy()
        draw_rows = np.flatnonzero(np.isin(turn, rows["reply"]))

        # One excerpt for each conversation, as if by one speaker; then one for each answer.
        together = whole[draw_rows].group_by("turn", maintain_order=True)
        heard = together.agg(pl.col("text").sort().str.join("\n\n"))["text"]
        said = spoken["text"].extend_constant("", 1).gather(rows["answer"].to_numpy())
        language = np.asarray(analysis.reader.languages.codes, str)[turns.conversation]
        own = {"excerpt": len(corpus.conversations) + np.arange(len(rows))}
        own["language"] = language[rows["reply"]]
        parts = [
            ({"excerpt": turns.conversation[turn], "language": language[turn]}, whole["text"], 0),
            (own, heard, 0),
            (own, said, 1),
        ]
        texts = pl.concat(
            [pl.DataFrame(where | {"text": text, "speaker": who}) for where, text, who in parts],
            how="vertical_relaxed",
        ).sort("excerpt", maintain_order=True)
        return cls(
            usages(start(excerpts(corpus, texts), analysis.plan)),
            rows,
            np.searchsorted(turn, np.arange(len(turns.turn))),
            draw_rows,
            np.searchsorted(turn[draw_rows], rows["reply"]),
            len(whole) + 1 + 2 * np.arange(len(rows)),
        )

    def draws(self, values: np.ndarray, trust: np.ndarray) -> Draws:
        """From (row of a `Usage`, feature) values, and their weights."""
        values, trust = values[self.draw_rows], trust[self.draw_rows]
        edges, present = np.r_[self.starts, len(values)], trust > 0
        members = sparse.csr_array((np.ones(len(values)), np.arange(len(values)), edges))
        count = members @ present
        mean = members @ (present * values) / np.maximum(count, 1)
        deviations = present * (values - members.T @ mean)
        deviations[np.abs(deviations) < 1e-6 * np.abs(values)] = 0  # as between identical draws
        chance = deviations[self.starts]
        least = np.minimum.reduceat(np.where(present, trust, 1), self.starts)
        return Draws(
            mean,
            chance,
            (count > 2) * (chance**2 - members @ deviations**2 / np.maximum(count, 1)),
            least * (present[self.starts] & (count > 1)),
        )


def _occasions(turns: Turns, reply: np.ndarray, within: tuple[str, ...]) -> pd.DataFrame:
    """Each draw is independent of all before it, so with few people, occasions are the clusters."""
    answering = np.flatnonzero(turns.partner >= 0)[::-1]  # of several answers, the first is kept
    answer = np.full(len(turns.turn), -1)
    answer[turns.partner[answering]] = answering
    cluster = pd.factorize(turns.cluster[turns.conversation[reply]], sort=True)[0]
    rows = pd.DataFrame(
        {
            "reply": reply,
            "answer": answer[reply],
            "stratum": turns.strata(within).code[reply],
            "cluster": cluster if cluster.max() + 1 >= MIN_CLUSTERS else np.arange(len(reply)),
        }
    )
    return rows.assign(**turns.people_columns(answer[reply], reply))
