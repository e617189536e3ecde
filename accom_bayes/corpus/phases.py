"""Turns or times that start again in each trial of one conversation are made to count on."""

import polars as pl

from accom_bayes.corpus import column_kinds as kinds
from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.dates import DATED

_ID = "conversation"
_CLOCKS = {"number": 1, "when": 1e-6, "or_when": 1e-6}  # and the step from one phase to the next


def counted_on(messages: pl.DataFrame, collector: Collector) -> pl.DataFrame:
    """Each phase's `number` and `when` follow on from those of the phase before it."""
    clocks = [name for name in _CLOCKS if name in messages.columns]
    others = [name for name in collector.field_names if not kinds.is_one_of(name, kinds.PHASES)]
    phases = collector.fields(messages["stored"], others) if clocks else []
    if not phases:
        return messages
    rows = messages.select(_ID, *clocks, phase=pl.DataFrame(phases).hash_rows()).with_row_index()
    rows = rows.sort(_ID, maintain_order=True)
    rows = rows.with_columns(_continued(rows, name) for name in clocks)
    return messages.with_columns(rows.sort("index").select(clocks))


def _continued(rows: pl.DataFrame, name: str) -> pl.Series:
    """Only where each phase's rows are together and in order, and the next goes over its times.

    A phase that does not is only out of place. Where an id's first phase comes round again, another
    conversation may begin, so the clock is left to fall there.
    """
    clock, phase = pl.col("clock"), pl.col("phase")
    inner = (pl.col(_ID) == pl.col(_ID).shift()).fill_null(False)
    runs = rows.select(_ID, "index", "phase", clock=pl.col(name).fill_nan(None))
    runs = runs.with_columns(
        edge=inner & (phase != phase.shift()),
        step=pl.when(inner).then(clock.forward_fill().diff()),
        run=pl.struct(_ID, "phase").rle_id(),
    )
    falls = pl.col("step") < 0
    overlaps = (clock.max().over("run") >= clock.min().over("run").shift()) & (clock < DATED)
    follows = pl.col("edge") & (pl.col("index").diff() == 1)
    returns = pl.col("edge") & (phase == phase.first().over(_ID))
    runs = runs.with_columns(
        in_order=~(falls & ~pl.col("edge")).any().over(_ID) & (pl.col("step") > 0).any().over(_ID),
        restarts=(follows & falls & overlaps & ~returns).any().over(_ID),
        lap=returns.cum_sum(),
    )
    starts_again = pl.col("in_order") & pl.col("restarts") & follows & ~returns
    lost = (_CLOCKS[name] - pl.col("step")).clip(lower_bound=0)
    offset = pl.when(starts_again).then(lost).fill_null(0).cum_sum().over(_ID, "lap")
    return rows[name] + runs.select(offset).to_series()
