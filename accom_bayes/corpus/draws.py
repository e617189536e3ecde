"""Other draws of a model's reply, which no one in the conversation saw.

A model's message may carry two fields beside its text:

    "unseen": ["another draw for the same context", ...]
    "restyled": [{"style": "emoji", "prompt": "the last turn, changed", "reply": "..."}, ...]

Readers pass them on as JSON in the column `DRAWS`. They are cleaned exactly as the reply is, or
the cleaning itself would tell a seen reply from an unseen one.
"""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from accom_bayes.errors import InputError

DRAWS = "draws"
KEYS = ("unseen", "restyled")
_RESTYLED = ("style", "prompt", "reply")
_SCHEMA = pl.Schema(
    {"stored": pl.Int64, "style": pl.String, "prompt": pl.String, "text": pl.String}
)


def packed(message: Mapping[str, Any]) -> str | None:
    """A message's draws as one JSON text, if it has any."""
    held = {key: message[key] for key in KEYS if isinstance(message.get(key), list)}
    return json.dumps(held) if any(held.values()) else None


def unpacked(draws: pl.Series, first: int, place: Callable[[int], str]) -> pl.DataFrame:
    """A row for each draw. The messages of `draws` are stored from the number `first` on."""
    rows: list[tuple[int, str | None, str | None, str]] = []
    for row in draws.is_not_null().arg_true():
        held = json.loads(draws[row])
        unseen, restyled = (held.get(key, []) for key in KEYS)
        if not all(isinstance(text, str) for text in unseen):
            raise InputError(f'{place(row)}: `unseen` must be a list of texts, as in ["..."].')
        if not all(_is_restyled(each) for each in restyled):
            raise InputError(
                f"{place(row)}: each item of `restyled` must have the texts {', '.join(_RESTYLED)}."
            )
        rows += [(first + row, None, None, text) for text in unseen]
        rows += [(first + row, each["style"], each["prompt"], each["reply"]) for each in restyled]
    return pl.DataFrame(rows, schema=_SCHEMA, orient="row")


def _is_restyled(item: Any) -> bool:
    return isinstance(item, dict) and all(isinstance(item.get(key), str) for key in _RESTYLED)


def by_turn(
    parts: list[pl.DataFrame], stored: pl.Series, counts: np.ndarray, left_out: Counter[str]
) -> pl.DataFrame:
    """The draws with their `turn`, a row of the corpus's turns.

    `stored` numbers the corpus's messages, and `counts` says how many make up each turn. A draw
    stands for one message, so it is no match for a turn of several.
    """
    messages = pl.DataFrame(
        {
            "stored": stored.cast(pl.Int64),
            "turn": np.repeat(np.arange(len(counts)), counts),
            "alone": np.repeat(counts == 1, counts),
        }
    )
    draws = pl.concat([_SCHEMA.to_frame(), *parts])
    draws = draws.join(messages, on="stored", maintain_order="left")
    left_out["other draws of a reply that is one of several in its turn"] += int(
        (~draws["alone"]).sum()
    )
    return draws.filter("alone").select("turn", "style", "prompt", "text")
