"""The share of the variance in conversations' measured alignment that is true.

reliability = the mean over conversations of spread / (spread + unit noise / replies)
"""

import numpy as np
import pandas as pd

from accom_bayes.inference.estimate import BOOTSTRAP, Estimate
from accom_bayes.questions.outcome.alignment import Alignment

_LEAST = 0.1  # below this reliability, a small flaw in the controls would outweigh any finding
_COLUMNS = ["direction", "estimate", "lower", "upper", "replies", "replies_needed", "enough"]


def reliabilities(alignment: Alignment, spread: np.ndarray, sides: list[str]) -> pd.DataFrame:
    """A row for each side, from (draw, side, side) values of the spread."""
    rows = []
    for side, direction in enumerate(sides):
        replies = alignment.replies[alignment.replies[:, side] > 0, side]
        true, noise = spread[:, side, side].clip(0), alignment.unit_noise[side, side]
        draws = np.array([(each / (each + noise / replies)).mean() for each in true])
        row = Estimate(draws, BOOTSTRAP, {"direction": direction}, skewed=True).row()
        # Where true differences may be 0, the replies that they would need have no bound.
        differ = row["lower"] > 0
        row["replies"] = round(np.median(replies))
        row["replies_needed"] = float(f"{noise / np.median(true):.2g}") if differ else np.nan
        row["enough"] = differ and row["estimate"] >= _LEAST
        rows.append(row)
    return pd.DataFrame(rows)[[*_COLUMNS, "method"]]
