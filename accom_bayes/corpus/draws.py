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
import pandas as pd
import polars as pl

from accom_bayes.corpus import limits
from accom_bayes.errors import InputError

DRAWS = "draws"
KEYS = ("unseen", "restyled")
_RESTYLED = ("style", "prompt", "reply")
_TEXTS = {"style": pl.String, "prompt": pl.String, "text": pl.String}
_SCHEMA = pl.Schema({**_TEXTS, "stored": pl.Int64})


def as_json(value: Any) -> str | None:
    """A cell of `unseen` or `restyled` as text, for a table that cannot hold lists."""
    if isinstance(value, str):
        return value
    return None if _is_missing(value) else json.dumps(value, default=_listed)


def packed(message: Mapping[str, Any]) -> str | None:
    """A message's draws as one JSON text, if it has any. `unpacked` checks their shape."""
    held = {key: message[key] for key in KEYS if key in message and not _is_missing(message[key])}
    return as_json(held) if held else None


def _is_missing(value: Any) -> bool:
    if isinstance(value, str | list | tuple | np.ndarray):
        return not len(value)
    return bool(pd.isna(value))


def _listed(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def unpacked(draws: pl.Series, place: Callable[[int], str]) -> pl.DataFrame:
    """A row for each draw, with the `row` of its message."""
    rows: list[tuple[int, str | None, str | None, str]] = []
    for row in draws.is_not_null().arg_true():
        # JSON can hold half of an emoji, which is not valid Unicode.
        whole = json.dumps(json.loads(draws[row]), ensure_ascii=False).encode("utf-8", "replace")
        held = json.loads(whole)
        unseen, restyled = (held.get(key, []) for key in KEYS)
        if not _is_list_of(unseen, lambda item: isinstance(item, str)):
            raise InputError(
                f'{place(row)}: `unseen` must be a list of texts, as in ["another reply"], or '
                "null. If it is not other draws of the reply, rename it."
            )
        if not _is_list_of(restyled, _is_restyled):
            raise InputError(
                f"{place(row)}: `restyled` must be a list of objects with the texts "
                f"{', '.join(_RESTYLED)}, or null. If it is not other draws, rename it."
            )
        texts = [*unseen, *(each[key] for each in restyled for key in _RESTYLED)]
        if any(len(text.encode()) > limits.MESSAGE_BYTES for text in texts):
            raise InputError(
                f"{place(row)}: another draw of this message is over the limit of "
                f"{limits.MESSAGE_BYTES:,} bytes. Shorten or remove it."
            )
        rows += [(row, None, None, text) for text in unseen]
        rows += [(row, each["style"], each["prompt"], each["reply"]) for each in restyled]
    return pl.DataFrame(rows, schema={"row": pl.Int64, **_TEXTS}, orient="row")


def _is_list_of(value: Any, test: Callable[[Any], bool]) -> bool:
    return isinstance(value, list) and all(map(test, value))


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
