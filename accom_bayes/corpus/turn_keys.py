"""Which column of a table of metadata says what message a row is about, and how it counts."""

from functools import cached_property

import polars as pl

from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.columns import label, match, plain, usual
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.formats.table import as_text
from accom_bayes.corpus.metadata import canonical
from accom_bayes.errors import InputError

# These may as well head a column that describes whole conversations.
_AMBIGUOUS = ("id", "position", "sequence", "seq")
_FIRST_NUMBER = {"messageindex": 0, "messagenumber": 1}


def names_a_turn(name: str) -> bool:
    return plain(name) in (*usual("order"), *usual("id")) and plain(name) not in _AMBIGUOUS


def bare(column: pl.Series) -> pl.Series:
    """Ids as text, without the `.0` that a spreadsheet adds."""
    return pl.select(label(pl.lit(as_text(column))).str.replace(r"^(\d+)\.0$", "${1}")).to_series()


class TurnKeys:
    """The columns that the stored `messages` have, to which a table's can be matched."""

    def __init__(self, messages: pl.DataFrame, collector: Collector, context: Context) -> None:
        self._messages, self._collector, self._context = messages, collector, context

    def find(
        self, table: pl.DataFrame, keys: pl.DataFrame, ours: pl.DataFrame, where: str
    ) -> tuple[str, pl.Series] | None:
        """The table's column of turns and each message's value of it, if it has one.

        `keys` and `ours` are the other keys, of its rows and of the messages. Where those leave
        its rows ambiguous, any column that the messages have too may settle them, as a trial's
        number does.
        """
        named = [name for name in table.columns if names_a_turn(name)]
        for name in named:
            if (own := self._own(name)) is not None:
                return name, own
        if not _settles(keys, table):
            for name in table.columns:
                is_key = _settles(keys.with_columns(turn=bare(table[name])), table)
                if is_key and (own := self._own(name)) is not None:
                    return name, own
        if not named:
            return None
        return named[0], self._counted(named[0], keys, ours, bare(table[named[0]]), where)

    @cached_property
    def _fields(self) -> dict[str, pl.Series]:
        return {each.name: each for each in self._collector.fields(self._messages["stored"], [])}

    def _own(self, name: str) -> pl.Series | None:
        """The messages' column of that name, or the one that was read as their number or id."""
        if found := match(list(self._fields), canonical(name)):
            return bare(self._fields[found[0]])
        if match(list(self._context.numbered_by), name):
            # The reply in a table of exchanges has its prompt's number and a half.
            return bare(self._messages["order"].str.strip_suffix(".5"))
        is_id = plain(name) in usual("id") or match(self._context.named.get("id", ()), name)
        return bare(self._messages["id"]) if is_id and "id" in self._messages.columns else None

    def _counted(
        self, name: str, keys: pl.DataFrame, ours: pl.DataFrame, numbers: pl.Series, where: str
    ) -> pl.Series:
        """The messages' places in the file, for an input that does not number them.

        A count that is off by one would give every label to the wrong message. So it is the one
        under which the table has a row for each message, or else the one that its header names.
        """
        given = keys.with_columns(turn=numbers).drop_nulls().join(ours, on=keys.columns, how="semi")
        scopes = {"conversation": ours.columns[:1], "speaker": ours.columns}
        counts = {
            (scope, first): ours.select((pl.int_range(pl.len()).over(by) + first).cast(pl.String))
            for scope, by in scopes.items()
            for first in (0, 1)
        }

        def covers(places: pl.DataFrame) -> bool:
            described = ours.with_columns(turn=places.to_series())
            described = described.join(given, on=keys.columns, how="semi")
            return described.sort(pl.all()).equals(given.unique().sort(pl.all()))

        fitting = [count for count, places in counts.items() if covers(places)]
        if plain(name) in _FIRST_NUMBER:
            fitting.append(("conversation", _FIRST_NUMBER[plain(name)]))
        if not fitting:
            raise InputError(
                f"{where}: the messages have no column {name!r}, and its rows do not show how it "
                "counts them. Give the messages that column too; or count all of a conversation's "
                "messages, and head it message_index if from 0 or message_number if from 1."
            )
        scope, first = fitting[0]
        self._context.note(
            f"The metadata's turns were taken to count each {scope}'s messages from {first}, in "
            "the order of the file."
        )
        return counts[scope, first].to_series()


def _settles(keys: pl.DataFrame, table: pl.DataFrame) -> bool:
    """Whether rows with the same keys are the same."""
    distinct = keys.with_columns(row=table.hash_rows()).drop_nulls().unique()
    return not distinct.drop("row").is_duplicated().any()
