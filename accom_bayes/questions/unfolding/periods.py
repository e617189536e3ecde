"""The time over which drift is measured: turns, or a column of numbers or dates."""

from dataclasses import dataclass

import pandas as pd

from accom_bayes.corpus import dates
from accom_bayes.errors import InputError
from accom_bayes.pairs.ranges import ranges
from accom_bayes.questions.unfolding.course import Course, in_slope

_MOST = 24  # periods of a number
_CALENDAR = ((3650, "Y"), (120, "M"), (28, "W"), (0, "D"))  # by the days that the dates span
_ACROSS = ", across conversations"


@dataclass(frozen=True)
class Periods:
    """`rows` are the course's, with a `time` and its `period`."""

    course: Course
    rows: pd.DataFrame
    name: str
    of_turns: bool = False
    dated: bool = False

    @classmethod
    def of(cls, course: Course, over: str | None) -> "Periods":
        if over is None:
            rows = in_slope(course.rows[course.rows["turn"] > 0])  # without the greeting
            time, day = rows["turn"].astype(float), None
        else:
            values = course.turns.column(over)[course.rows.index]
            if (day := dates.days(values)) is None and values.dtype.kind not in "iuf":
                raise InputError(f"--over needs numbers or dates, and {over!r} holds neither.")
            time = (values.astype(float) if day is None else day).dropna()
            rows = course.rows.loc[time.index]
        if day is not None and len(time):
            step = next(step for days, step in _CALENDAR if time.max() - time.min() >= days)
            period = pd.to_datetime(time, unit="D").dt.to_period(step)
        elif time.nunique() > _MOST:
            period = ranges(time, pd.Series(time.index, time.index), 1, _MOST)
        else:
            period = time
        rows = rows.assign(time=time, period=period)
        return cls(course, rows, over or "turn", over is None, day is not None)

    def compared(self, rows: pd.DataFrame) -> tuple[pd.Series, str]:
        """The groups within which turns are compared, and words for that."""
        if self.of_turns:
            return rows["voice"], ""
        several = rows.groupby("unit")["period"].transform("nunique") > 1
        if several.mean() > 0.5 and not self.course.few:
            return rows["unit"], ", within the same people"
        settings = self.course.turns.people.setting[rows["conversation"]]
        return pd.Series(settings), "" if self._few_people else _ACROSS

    def is_series(self, long: bool, who: str) -> bool:
        """Whether periods have ups and downs of their own: a person's do, and so do dates."""
        if self.of_turns:
            return self.course.few
        return self._few_people or (long and who == _ACROSS)

    def labels(self, rows: pd.DataFrame) -> list[str]:
        if self.dated:
            return sorted(rows["period"].astype(str).unique())
        ends = rows.groupby("period")["time"].agg(["min", "max"]).to_numpy()
        return [" to ".join(dict.fromkeys(f"{end:g}" for end in row)) for row in ends]

    def span(self, low: float, high: float) -> str:
        if self.dated:
            return f"from {dates.day(low)} to {dates.day(high)}"
        return f"from {self.name} {low:g} to {high:g}"

    @property
    def _few_people(self) -> bool:
        return self.course.few or bool(self.course.turns.people.given)
