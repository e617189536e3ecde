"""The time over which drift is measured: turns, or a column of numbers or dates."""

from dataclasses import dataclass

import pandas as pd

from accom_bayes.corpus import dates
from accom_bayes.errors import InputError
from accom_bayes.pairs.ranges import ranges
from accom_bayes.questions.dynamics.sample import LeftOut, TurnSample, turns_for_slope

FEWEST_PERIODS = 5  # for a time series
_MOST = 24  # periods of a number
_CALENDAR = ((3650, "Y"), (120, "M"), (28, "W"), (0, "D"))  # by the days that the dates span


@dataclass(frozen=True)
class Comparison:
    """How one side's periods are compared.

    Attributes
    ----------
    level : by turn, its fixed effect. Turns are compared only with others of the same one.
    words : what a sentence says of that.
    is_series : whether periods have ups and downs of their own. A person's do, and so do dates.
    """

    level: pd.Series
    words: str
    is_series: bool


@dataclass(frozen=True)
class Periods:
    """`rows` are the sample's, with a `time` and its `period`. `name` is what time is in."""

    sample: TurnSample
    rows: pd.DataFrame
    name: str
    of_turns: bool = False
    dated: bool = False

    @classmethod
    def of(cls, sample: TurnSample, over: str | None, left_out: LeftOut) -> "Periods":
        rows = sample.rows
        if over is None:
            rows = left_out.unless(rows["turn"] > 0, rows, "a speaker's first, often a greeting")
            rows = turns_for_slope(rows, left_out)
            time, day = rows["turn"].astype(float), None
        else:
            values = sample.turns.column(over)[rows.index]
            if (day := dates.days(values)) is None and values.dtype.kind not in "iuf":
                raise InputError(f"--over needs numbers or dates, and {over!r} holds neither.")
            time = values.astype(float) if day is None else day
            rows, time = left_out.unless(time.notna(), rows, f"with no {over}"), time.dropna()
        if day is not None and len(time):
            step = next(step for days, step in _CALENDAR if time.max() - time.min() >= days)
            period = pd.to_datetime(time, unit="D").dt.to_period(step)
        elif time.nunique() > _MOST:
            period = ranges(time, pd.Series(time.index, time.index), 1, _MOST)
        else:
            period = time
        rows = rows.assign(time=time, period=period)
        return cls(sample, rows, over or "turn", over is None, day is not None)

    def comparison(self, rows: pd.DataFrame) -> Comparison:
        sample, people = self.sample, self.sample.turns.people
        if self.of_turns:
            return Comparison(rows["voice"], "", is_series=sample.few_people)
        in_several = rows.groupby("cluster")["period"].transform("nunique") > 1
        if in_several.mean() > 0.5 and not sample.few_people:
            return Comparison(rows["cluster"], ", within the same people", bool(people.given))
        setting = pd.Series(people.setting[rows["conversation"]], rows.index)
        if sample.few_people or people.given:
            return Comparison(setting, "", is_series=True)
        long = rows["period"].nunique() >= FEWEST_PERIODS
        return Comparison(setting, ", across conversations", is_series=long)

    def labels(self, rows: pd.DataFrame) -> list[str]:
        if self.dated:
            return sorted(rows["period"].astype(str).unique())
        ends = rows.groupby("period")["time"].agg(["min", "max"]).to_numpy()
        return [" to ".join(dict.fromkeys(f"{end:g}" for end in row)) for row in ends]

    def span(self, low: float, high: float) -> str:
        if self.dated:
            return f"from {dates.day(low)} to {dates.day(high)}"
        return f"from {self.name} {low:g} to {high:g}"
