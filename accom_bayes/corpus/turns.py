"""From ordered messages to turns: who answers whom, and what each conversation holds."""

import hashlib

import numpy as np
import polars as pl

from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.context import Context
from accom_bayes.errors import InputError

_NO_PARENT = ["na", "n/a", "nan", "null", "none", "-1", "0", "-", "."]


def _bare(name: str) -> pl.Expr:
    """An id without the `.0` that a spreadsheet adds, or the kind that Reddit puts before it."""
    return pl.col(name).str.replace(r"^(\d+)\.0$", "${1}").str.replace(r"^t[13]_", "")


def resolve_links(messages: pl.DataFrame, collector: Collector) -> pl.DataFrame:
    """Add `parent`, the `stored` number of the message answered, and `dangling` if it is absent."""
    threaded = pl.Series([origin.threads for origin in collector.origins])
    scope = pl.when(pl.lit(threaded).gather("origin")).then(-1 - pl.col("origin"))
    messages = messages.with_columns(
        _bare("id"), _bare("reply_to"), scope=scope.otherwise("conversation")
    )
    targets = messages.filter(pl.col("id").is_not_null())
    twice = targets.filter(~pl.struct("scope", "id").is_first_distinct())
    if len(twice):
        row = twice.row(0, named=True)
        raise InputError(
            f"{collector.place(row)}: the message id {row['id']!r} is used twice, so replies to it "
            "are ambiguous. Make ids unique, or ignore the links with --column reply_to="
        )
    parents = targets.select("scope", reply_to="id", parent="stored")
    messages = messages.join(parents, on=["scope", "reply_to"], how="left", maintain_order="left")
    named = ~pl.col("reply_to").str.to_lowercase().is_in(_NO_PARENT)
    dangling = (named & pl.col("parent").is_null()).fill_null(False)
    link = pl.when(dangling | pl.col("parent").is_not_null()).then("reply_to")
    return messages.with_columns(dangling=dangling, reply_to=link).drop("scope", "id")


def threads(messages: pl.DataFrame, ids: list[str]) -> pl.Series:
    """For each conversation, the one that stands for its whole reply tree: its root's."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    conversation = messages["conversation"].to_numpy()
    replies = messages.filter(pl.col("parent").is_not_null())
    ends = replies["conversation"].to_numpy(), conversation[replies["parent"].to_numpy()]
    graph = coo_array((np.ones(len(replies)), ends), shape=(len(ids), len(ids)))
    tree = connected_components(graph, directed=False)[1]
    is_reply = np.isin(np.arange(len(ids)), ends[0])
    table = pl.DataFrame({"tree": tree, "reply": is_reply, "id": ids}).with_row_index()
    root = pl.col("index").sort_by("reply", "id").first().over("tree")
    return table.select(root.cast(pl.Int32)).to_series()


def number_turns(messages: pl.DataFrame) -> pl.DataFrame:
    """Add `row`, the message's turn. With reply links each message is a turn of its own."""
    if "parent" not in messages.columns:
        linked = pl.lit(False)
    else:
        linked = pl.col("reply_to").is_not_null().any().over("origin")
    changed = pl.any_horizontal(
        pl.col(name).ne_missing(pl.col(name).shift()) for name in ("conversation", "who")
    )
    if "follows" in messages.columns:  # the first message of a branch
        changed |= pl.col("follows").is_not_null()
    messages = messages.with_columns(linked=linked)
    return messages.with_columns(row=(changed | pl.col("linked")).cum_sum().cast(pl.Int64) - 1)


def mixed(values: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64: fixed arithmetic, so the same in every version."""
    values = values.astype(np.uint64)
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> 31)


def stable_hash(text: str) -> np.uint64:
    return np.frombuffer(hashlib.sha256(text.encode()).digest(), "<u8")[0]


def shuffled(keys: np.ndarray, seed: int) -> np.ndarray:
    """A seeded rank for each key, whatever the order of the keys."""
    return mixed(keys ^ stable_hash(str(seed)))


def summarise(messages: pl.DataFrame, scores: list[pl.Series]) -> pl.DataFrame:
    """One row a conversation: its number of `turns`, its `key`, and a hash of its `people`.

    That hash covers any `scores` of the messages, since the same words may be said in other ways.
    """
    conversation = messages["conversation"].to_numpy()
    starts = np.flatnonzero(np.r_[True, np.diff(conversation) != 0])
    counts = np.diff(np.r_[starts, len(messages)])
    position = np.arange(len(messages)) - np.repeat(starts, counts)
    content = messages["digest"].to_numpy()
    parts = [position, messages["who"].fill_null(-1).to_numpy()]
    answered = np.full(len(messages), -1)
    if "parent" in messages.columns:
        answered = _looked_up(messages, "parent", position)
    for part in [*parts, answered]:
        content = mixed(content) + part.astype(np.uint64)
    row = messages["row"].to_numpy()
    # The same words from other people are other data; the same prompts to an AI are a rerun.
    people = messages.select(
        pl.when(pl.col("direction") != "user").then("person").hash().alias("people")
    )["people"].to_numpy()
    for score in scores:
        people = mixed(people) + score.hash().to_numpy()
    return pl.DataFrame(
        {
            "conversation": conversation[starts],
            "turns": row[starts + counts - 1] - row[starts] + 1,
            "key": np.add.reduceat(mixed(content), starts),
            "people": np.add.reduceat(people, starts),
        }
    )


def _looked_up(messages: pl.DataFrame, name: str, values: np.ndarray) -> np.ndarray:
    """`values` of the messages whose `stored` numbers are in column `name`, or -1."""
    stored, wanted = messages["stored"].to_numpy(), messages[name].cast(pl.Int64).fill_null(-1)
    table = np.full(max(int(stored.max()), int(wanted.to_numpy().max())) + 2, -1)
    table[stored] = values
    return table[wanted.to_numpy()]


def make_turns(messages: pl.DataFrame, context: Context) -> tuple[pl.DataFrame, np.ndarray]:
    """The table of turns, and the number of messages in each."""
    messages = number_turns(messages)
    row = messages["row"].to_numpy()
    starts = np.flatnonzero(np.r_[True, np.diff(row) != 0])
    turns = messages[starts]
    conversation, who = turns["conversation"].to_numpy(), turns["who"].fill_null(-1).to_numpy()
    empty = np.logical_and.reduceat(messages["blank"].to_numpy(), starts)
    opens = np.r_[True, np.diff(conversation) != 0]
    partner = np.where(opens, -1, np.arange(len(turns)) - 1)
    counts = {"blank turns (they keep their position)": empty.sum()}
    if "follows" in messages.columns:
        forks = _looked_up(messages, "follows", row)[starts]
        partner = np.where(turns["follows"].is_null().to_numpy(), partner, forks)
    if "parent" in messages.columns:
        linked = turns["linked"].to_numpy()
        partner = np.where(linked, _looked_up(messages, "parent", row)[starts], partner)
        pointing = turns["reply_to"].is_not_null().to_numpy()
        counts["replies to a missing message"] = (linked & pointing & (partner < 0)).sum()
        counts["later messages that reply to nothing"] = (linked & ~pointing & ~opens).sum()
    for reason, unfit in (
        ("replies by or to a placeholder speaker", (who < 0) | (who[partner] < 0)),
        ("replies to oneself", who == who[partner]),
        ("replies that are blank or answer a blank turn", empty | empty[partner]),
    ):
        counts[reason] = (unfit & (partner >= 0)).sum()
        partner[unfit] = -1
    context.left_out.update({reason: int(count) for reason, count in counts.items() if count})
    table = turns.select(
        conversation=pl.Series(np.cumsum(opens) - 1),
        speaker="speaker",
        direction="direction",
        turn=pl.int_range(pl.len()).over("conversation", "who"),
        partner=pl.Series(partner),
        person=(pl.col("person").rank("dense").cast(pl.Int64) - 1).fill_null(-1),
        empty=pl.Series(empty),
    )
    return table, np.diff(np.r_[starts, len(messages)])


def constant_sides(messages: pl.DataFrame) -> list[str]:
    """Main directions whose message is always the same, or never changes in a conversation."""
    said = messages.filter(~pl.col("blank"))
    sides = said.group_by("direction").agg(
        messages=pl.len(),
        distinct=pl.col("digest").n_unique(),
        conversations=pl.col("conversation").n_unique(),
        varied=pl.struct("conversation", "digest").n_unique(),
    )
    count, conversations = pl.col("messages"), pl.col("conversations")
    repeated = (pl.col("varied") == conversations) & (count >= 2 * conversations)
    main = (count >= 5) & (count >= len(said) / 5)
    return sorted(sides.filter(main & ((pl.col("distinct") == 1) | repeated))["direction"])
