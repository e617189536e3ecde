"""Tables of metadata, joined to messages by conversation, and by speaker or turn if they say."""

from dataclasses import dataclass

import polars as pl

from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.columns import Named, find
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.ids import keyed_alike
from accom_bayes.corpus.metadata import canonical
from accom_bayes.corpus.turn_keys import TurnKeys, bare, names_a_turn
from accom_bayes.errors import InputError

_WHO = ("speaker", "role", "person")
_UNITS = {"conversation": "conversations", "who": "speakers", "turn": "messages"}


@dataclass(frozen=True)
class Joined:
    """`rows` has the row of `table` for each stored message, or null."""

    table: pl.DataFrame
    rows: pl.Series

    def fields(self, stored: pl.Series) -> list[pl.Series]:
        return self.table.select(pl.all().gather(self.rows.gather(stored))).get_columns()


def join(
    table: pl.DataFrame, where: str, messages: pl.DataFrame, collector: Collector, context: Context
) -> tuple[Joined, pl.DataFrame]:
    """The join, and the messages with any person that the table gives them.

    `messages` are all that were stored, in that order.
    """
    named, (table, ids) = context.named, keyed_alike(table, collector, context)
    people = table.select(_columns(table, named, "person") if named.get("person") != () else [])
    names = _columns(table, named, "conversation") or _columns(table, {}, "id") or table.columns[:1]
    keys = _one_key(table.select(names)).to_frame("conversation")
    ours = pl.DataFrame({"conversation": pl.Series(ids, dtype=pl.String)})
    if not keys["conversation"].is_in(ids).any():  # one side may name files, and the other stems
        stem = pl.col("conversation").str.replace_all(r"^.*[/\\]|\.[A-Za-z]{2,5}$", "")
        keys, ours = keys.select(stem), ours.select(stem)
    ours = ours[messages["conversation"]]
    if who := _speaker_key(table.drop(names), named, messages):
        keys = keys.with_columns(who=_folded(table[who[0]]))
        ours = ours.with_columns(who=_folded(messages[who[1]]))
        names = [*names, who[0]]
    is_known = keys["conversation"].is_in(ours["conversation"].implode())
    if names_a_turn(names[0]) and not is_known.any():
        names, keys = names[1:], keys.with_columns(conversation=pl.lit(""))  # messages' ids alone
        ours = ours.with_columns(conversation=pl.lit(""))
    if turn := TurnKeys(messages, collector, context).find(table.drop(names), keys, ours, where):
        keys, ours = keys.with_columns(turn=bare(table[turn[0]])), ours.with_columns(turn=turn[1])
        names = [*names, turn[0]]
    on, table = keys.columns, table.drop(names)
    if people.width == 1:  # a key alone names no person, though it may be part of an id
        people = table.select(_columns(table, named, "person"))
    if not table.width and not people.width:
        raise InputError(f"{where} has ids, and no other column. Add what is known of them.")
    distinct = keys.with_columns(row=table.hash_rows()).with_row_index().drop_nulls(on)
    distinct = distinct.unique([*on, "row"], keep="first")
    if len(twice := distinct.filter(pl.struct(on).is_duplicated()).sort("index")):
        raise InputError(
            f"{where}: two different rows describe {' / '.join(twice.select(on).row(0))!r}. "
            "If they are its speakers, head their column 'speaker' and use the same names. If "
            "they are its turns, give them a column that the messages have too, such as 'turn'."
        )
    rows = ours.join(distinct, on=on, how="left", maintain_order="left")["index"]
    if rows.null_count() == len(rows):
        raise InputError(
            f"{where}: no row matches the conversations. Its {' / '.join(names)} begins with "
            f"{keys.row(0)}, and theirs with {ours.row(0)}. Head the column of ids 'conversation'."
        )
    _report(keys.join(ours, on=on, how="anti"), ours.filter(rows.is_null()), where, context)
    if people.width:
        messages = messages.with_columns(
            person=pl.coalesce("person", _one_key(people).gather(rows))
        )
        # The parts of an id, such as a seat, also describe the speaker.
        table = table.drop(people.columns if people.width == 1 else [])
    return Joined(table.rename(canonical), rows), messages


def check_people(messages: pl.DataFrame, context: Context) -> None:
    """An id of several columns must have been found, once any tables are joined."""
    wanted = ",".join(context.named.get("person", ()))
    if "," in wanted and messages["person"].null_count() == len(messages):
        raise InputError(
            f"--column person={wanted}: no message has all of these. They must all be in the "
            "conversations, or all in one table of metadata."
        )


def _columns(table: pl.DataFrame, named: Named, meaning: str) -> list[str]:
    """Under the name that the conversations use, or else a usual one."""
    found = find(table.columns, named, [meaning]) or find(table.columns, {}, [meaning])
    return list(found.get(meaning, ()))


def _speaker_key(
    table: pl.DataFrame, named: Named, messages: pl.DataFrame
) -> tuple[str, str] | None:
    """The table's column that says who speaks, and the messages' column that shares its values."""
    offered = [name for meaning in _WHO for name in _columns(table, named, meaning)]
    shared = {
        (name, ours): _folded(table[name]).is_in(_folded(messages[ours].unique()).implode()).sum()
        for name in offered
        for ours in _WHO
    }
    best = max(shared, key=lambda pair: shared[pair], default=None)
    return best if best and shared[best] else None


def _report(rows: pl.DataFrame, lacking: pl.DataFrame, where: str, context: Context) -> None:
    unit = _UNITS[rows.columns[-1]]
    context.left_out["rows of metadata that match nothing that was read"] += len(rows)
    if len(lacking := lacking.drop_nulls().unique(maintain_order=True)):
        context.note(f"The table of metadata has no row for {len(lacking):,} of the {unit}.")
    for what, found in (("Unmatched in", rows), ("Missing from", lacking)):
        if len(found):
            listed = ", ".join(" / ".join(map(str, row)) for row in found.head(5).rows())
            others = " and others" if len(found) > 5 else ""
            context.hints.append(f"{what} {where}: {listed}{others}.")


def _one_key(columns: pl.DataFrame) -> pl.Series:
    return pl.select(pl.concat_str(map(bare, columns), separator="/")).to_series()


def _folded(column: pl.Series) -> pl.Series:
    """Speakers as `roles` tells them apart: without case or a final stop."""
    return bare(column).str.to_lowercase().str.strip_chars_end(".,:;")
