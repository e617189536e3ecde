"""Whether a side takes up the partner's wording, over all sets of equivalent forms and in each."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from accom_bayes.analysis import Analysis
from accom_bayes.bayes.spec import score_spec
from accom_bayes.errors import TooLittleData
from accom_bayes.findings import find, stated, stated_across
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.intervals import t_interval
from accom_bayes.pairs import Turns
from accom_bayes.pairs.choices import first_choices, net_form_choice, scores
from accom_bayes.pairs.gaps import directions
from accom_bayes.questions.pooling import pooled_cells
from accom_bayes.results import Result, interval
from accom_bayes.sentences import capital, side
from accom_bayes.verdict import judged

TERM = "form_choice"
_FEWEST = 50  # first choices by a side
_FEWEST_OF_A_FORM = 3  # in a set, of its rarer form; roughly, as a sum of squares
_NEGLIGIBLE = 0.01
_MEANING = (
    "Form choice is how much likelier a speaker's first choice between two equivalent forms is to "
    "be one of them if the partner last chose it, given the speaker's own earlier choices. A "
    "register, dialect or transcriber that both share gives it too, but ties a choice as much to "
    "the partner's next one: net form choice is the difference. Sets are partially pooled, and one "
    "is clear only if its own data are too."
)


def form_choice(analysis: Analysis, turns: Turns, choices: np.ndarray, names: list[str]) -> Result:
    """`estimates` by direction, and `forms` by set too."""
    rows = first_choices(turns, choices, analysis.plan)
    sides = [
        part.assign(score=scores(part)) for _, part in directions(rows) if len(part) >= _FEWEST
    ]
    kept = pd.concat([rows[:0].assign(score=0.0), *sides]).dropna(subset="score")
    if kept["cluster"].nunique() < MIN_CLUSTERS:
        raise TooLittleData(
            f"Form choice needs {_FEWEST} first choices by one side that follow the partner's, in "
            f"{MIN_CLUSTERS} independent conversations. There are {len(rows):,} on all sides, in "
            f"{rows['cluster'].nunique()}."
        )
    # As a long table with the baseline at 0, so that the usual model gives the mean.
    own = kept.assign(
        pair=np.arange(len(kept)), measure=TERM, similarity=kept["score"], is_within=1
    )
    table = pd.concat([own, own.assign(similarity=0.0, is_within=0)], ignore_index=True)
    fit = analysis.on(table).vary(model=score_spec("gap"), uptake=False).fit
    estimates = judged(fit.summary().assign(term=TERM, rope=_NEGLIGIBLE), fit.comparisons)

    rng, each = np.random.default_rng(analysis.seed), pd.DataFrame(_sets(kept, names))
    parts = (
        [pooled_cells(part, 1, rng, len(each)) for _, part in directions(each)] if len(each) else []
    )
    by_set = pd.concat([pd.DataFrame(), *parts], ignore_index=True)
    net = pd.DataFrame(
        {"direction": direction, "term": f"net_{TERM}", **row}
        for direction, part in directions(kept)
        if direction in fit.directions and (row := net_form_choice(part))
    )
    net = judged(net, fit.comparisons)
    said = _sentences(pd.concat([estimates, net]))
    if parts:
        said += stated_across(find(by_set, ["shares_wording"], ["set"]), "set")
    left_out = {
        "first choices by a side with too few": len(rows) - len(fit.model.rows.frame),
        "first choices in sets too rare to show alone": len(kept)
        - int(each.get("choices", kept["score"][:0]).sum()),
    }
    tables = {"estimates": estimates, "net": net, "forms": by_set}
    return Result("Form choice", tables, said, [_MEANING], {w: n for w, n in left_out.items() if n})


def _sentences(evidence: pd.DataFrame) -> list[str]:
    said: list[str] = []
    for row in evidence[evidence["term"] == TERM].to_dict("records"):
        if found := find([row], ["shares_wording"]):
            said.append(stated(found[0], "form choice"))
        else:
            whose = f"{side(row['direction'])}'s"
            said.append(
                f"{capital(whose)} choice of forms is not shown to go with the partner's (form "
                f"choice {interval(row)})."
            )
    taken = find(evidence, ["takes_up_wording"])
    said += [stated(each, "net form choice") for each in taken]
    if find(evidence, ["shares_wording"]) and not taken:
        said.append("Whether that is taken up, or was common to the two already, cannot be told.")
    return said


def _sets(rows: pd.DataFrame, names: list[str]) -> Iterator[dict]:
    for (direction, number), part in rows.groupby(["direction", "set"], observed=True):
        chosen, heard = ((part[name] ** 2).sum() for name in ("chosen", "heard"))
        if min(chosen, heard) < _FEWEST_OF_A_FORM or part["cluster"].nunique() < MIN_CLUSTERS:
            continue
        score = scores(part)
        by_cluster = (score - score.mean()).groupby(part["cluster"]).sum()
        # A rare form may never chance to coincide, and then the scores show too little error.
        free = (1 - 1 / part["size"]).sum()
        sd = np.sqrt(max((by_cluster**2).sum() / len(part) ** 2, chosen / heard / free))
        labels = {"direction": direction, "set": names[number], "term": TERM}
        yield labels | t_interval(score.mean(), sd, len(by_cluster) - 1) | {"choices": len(part)}
