"""Long pairs and short ones. A similarity is noisier where either turn has few words."""

import numpy as np
import pandas as pd

from accom_bayes.bayes.formula import predictors
from accom_bayes.bayes.spec import Spec
from accom_bayes.errors import SpecError

LENGTHS = ["focal_tokens", "partner_tokens"]
PAIR_LENGTH = "pair_length"


def is_long(rows: pd.DataFrame, group: np.ndarray | pd.Series) -> pd.Series:
    """Whether the shorter of a row's two turns is above the median of that in the row's group."""
    shorter = rows[LENGTHS].min(axis=1)
    return shorter > shorter.groupby(group).transform("median")


def with_pair_length(table: pd.DataFrame, spec: Spec) -> pd.DataFrame:
    """A one-measure table, with the column `pair_length` if the spec uses it: `short` or `long`."""
    if PAIR_LENGTH in table or not any(PAIR_LENGTH in predictors(f) for f in spec.formulas):
        return table
    own = table[table["is_within"] == 1].drop_duplicates("pair").set_index("pair")
    if not set(LENGTHS) <= set(table) or not (long := is_long(own, own["direction"])).any():
        raise SpecError(
            f"`{PAIR_LENGTH}` needs the columns {' and '.join(LENGTHS)}, with lengths that vary. "
            "The `paired` spec needs no lengths."
        )
    labels = long.map({False: "short", True: "long"}).where(own[LENGTHS].notna().all(axis=1))
    return table.assign(**{PAIR_LENGTH: table["pair"].map(labels)})
