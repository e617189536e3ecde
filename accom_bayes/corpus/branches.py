"""A conversation that is the beginning of another, or a branch of it: what they share counts once.

Two conversations may also open alike because of a greeting or a script. A greeting is short, a
script is one side's or is in many conversations, and the same prompts in other conditions or from
other people are other data. All those are left as they are.
"""

import numpy as np
import polars as pl

from accom_bayes.corpus.calls import ABANDONED
from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.sequences import LONG, Sequences, conditions, session

_MOST_BRANCHES = 5  # an opening that more conversations have is a script
_SIDE, _BOTH = 50, 400  # bytes: what each side says in four messages, or both in fewer
_ID = "conversation"


def once(
    messages: pl.DataFrame,
    sequences: Sequences,
    facts: pl.DataFrame,
    collector: Collector,
    context: Context,
) -> pl.DataFrame:
    """A branch's own messages go after its trunk's. The first has what it answers as `follows`.

    `facts` has a row for each of `sequences.conversations`.
    """
    openings = _openings(sequences)
    if openings is None:
        return messages
    # A chat that was exported twice has grown in between, and is in another file.
    anywhere = conditions(facts.drop("source", "chat", strict=False))
    beginnings = _shared(openings, anywhere).filter(pl.col("own") == 0, _is_no_greeting())
    openings = openings.filter(~pl.col(_ID).is_in(beginnings.filter("shorter")[_ID].implode()))
    instructed = _instructions(messages, sequences)
    found = _shared(openings, pl.DataFrame([conditions(facts), instructed]).hash_rows())
    joined = messages.filter(pl.col("call" if "call" in messages else _ID) != pl.col(_ID))[_ID]
    # A first call that was made again: its session shows that, however little it shares.
    retried = pl.col("in_session") & pl.col("trunk").is_in(joined.implode()) & (pl.col("own") <= 1)
    found = found.filter(_is_branch() | (retried & pl.col("shorter")))
    # Exact copies are counted later, unless what they copy is about to change.
    changing = found.filter(pl.col("shorter") | (pl.col("own") > 0))
    touched = pl.concat([changing[_ID], changing["trunk"]]).implode()
    found = found.filter((pl.col("own") > 0) | pl.col("shorter") | pl.col("trunk").is_in(touched))
    found = pl.concat([found, beginnings.filter("shorter")])
    if found.is_empty():
        return messages
    copies = found.explode("stored", "original")
    collector.keep_from_copies(copies["stored"], copies["original"])
    return _grafted(messages, found, context)


def _instructions(messages: pl.DataFrame, sequences: Sequences) -> pl.Series:
    """For each conversation, a hash of the system prompt that it opens with, or null."""
    first = messages.filter(pl.col(_ID).is_first_distinct(), pl.col("voice").is_null())
    each = sequences.conversations.select(_ID)
    return each.join(first.select(_ID, "said"), on=_ID, how="left", maintain_order="left")["said"]


def _openings(sequences: Sequences) -> pl.DataFrame | None:
    """The messages of conversations that open like another, with `opening`: a hash of all so far.

    `script` marks an opening that many conversations have, or all, unless they are one person's.
    It also marks a message that is said after other openings too, as a scripted bot's are.
    """
    row = np.arange(len(sequences.owner))
    opening = pl.Series(sequences.hashes(row - sequences.position, row))
    each = sequences.conversations.with_row_index("row")
    each = each.with_columns(
        session=session(pl.col("id")),
        whole=opening.gather(each["start"] + each["length"] - 1),
        first=opening.gather(each["start"]),
        second=opening.gather(each["start"] + (each["length"] > 1)),
    )
    total = each["whole"].n_unique()
    in_session = pl.col("session").is_not_null() & pl.struct("session", "first").is_duplicated()
    each = each.filter(pl.col("second").is_duplicated() | in_session)
    if each.is_empty():
        return None
    # The longest is the trunk. Of two as long, the one named `Branch of X` is not.
    rank = pl.arg_sort_by(-pl.col("length"), pl.col("id").str.len_chars(), "id", "row").arg_sort()
    each = each.select(_ID, "row", "length", "person", "session", "whole", rank=rank)
    rows = sequences.messages.with_columns(
        opening=opening, position=sequences.position, token=sequences.tokens
    )
    said = rows.select("token", "opening")
    rows = rows.join(each, on=_ID, maintain_order="left")
    rows = rows.filter(pl.col("opening").is_duplicated())
    inner = rows.filter(pl.col("position") + 1 < pl.col("length"))["opening"].implode()
    ends_early = pl.col("whole").is_in(inner)
    total -= rows.filter(ends_early)["whole"].n_unique()
    one = pl.when(pl.col("session").is_null()).then("whole").otherwise(pl.col("session").hash())
    sharers = one.filter(~ends_early).n_unique().over("opening")
    one_person = pl.col("person").is_not_null() & (pl.col("person").n_unique().over("opening") == 1)
    everywhere = (sharers >= max(total, 2)) & ~one_person
    uses = said.filter(pl.col("token").is_in(rows["token"].implode())).unique()["token"]
    stock = pl.col("token").is_in(uses.filter(uses.is_duplicated()).implode())
    return rows.with_columns(script=(sharers > _MOST_BRANCHES) | everywhere | stock)


def _shared(openings: pl.DataFrame, setting: pl.Series) -> pl.DataFrame:
    """A row for each conversation that opens like a longer one with its person and `setting`.

    That one is its `trunk`. `own` counts its other messages, and the rest of the columns describe
    the shared ones that are no script.
    """
    rows = openings.with_columns(setting=setting.gather(openings["row"]))
    node = ("opening", "person", "setting")
    trunks = rows.sort("rank").unique(node, keep="first")
    trunks = trunks.select(*node, trunk=_ID, original="stored", longest="length", its="session")
    rows = rows.join(trunks, on=node, nulls_equal=True, maintain_order="left")
    rows = rows.filter(pl.col("trunk") != pl.col(_ID))
    size = pl.col("size") * ~pl.col("script")
    rows = rows.with_columns(size=size).with_columns(side=pl.col("size").sum().over(_ID, "voice"))
    return rows.group_by(_ID, maintain_order=True).agg(
        pl.col("trunk", "rank").last(),
        "stored",
        "original",
        own=pl.col("length").first() - pl.len(),
        shorter=(pl.col("length") < pl.col("longest")).last(),
        in_session=(pl.col("session") == pl.col("its")).last().fill_null(False),
        messages=(pl.col("size") > 0).sum(),
        size=pl.col("size").sum(),
        sides_past_greeting=pl.col("voice").filter(pl.col("side") >= LONG).n_unique(),
        sides_at_length=pl.col("voice").filter(pl.col("side") >= _SIDE).n_unique(),
    )


def _is_no_greeting() -> pl.Expr:
    return pl.col("sides_past_greeting") > 1


def _is_branch() -> pl.Expr:
    at_length = (pl.col("sides_at_length") > 1) & (pl.col("messages") >= 4)
    return at_length | (_is_no_greeting() & (pl.col("size") >= _BOTH))


def _grafted(messages: pl.DataFrame, found: pl.DataFrame, context: Context) -> pl.DataFrame:
    found = found.sort("rank")  # so a trunk comes before its branches
    roots: dict[int, int] = {}
    for branch, trunk in found.select(_ID, "trunk").iter_rows():
        roots[branch] = roots.get(trunk, trunk)
    places = found.select(
        _ID,
        "own",
        "rank",
        root=pl.Series(list(roots.values()), dtype=pl.Int32),
        last_shared=pl.col("stored").list.last(),
        answers=pl.col("original").list.last(),
    )
    messages = messages.join(places, on=_ID, how="left", maintain_order="left")
    is_last = pl.when(pl.col("stored") == pl.col("last_shared")).then(True)
    own = messages.filter(is_last.backward_fill().over(_ID).is_null(), pl.col("own").ne_missing(0))
    kept = own.filter(pl.col("own").ne_missing(1))  # a lone reply was regenerated
    context.left_out["messages that another conversation opens with too"] += len(messages) - len(
        own
    )
    context.left_out[ABANDONED] += len(own) - len(kept)
    context.note(
        f"Conversations that are the beginning of another, or a branch of it, were joined to it "
        f"({len(found):,} in all). --trust-ids keeps them apart."
    )
    spoken = pl.col("voice").is_not_null()
    opens = pl.when(spoken).then(pl.col(_ID)).is_first_distinct()
    kept = kept.with_columns(follows=pl.when(spoken & opens).then("answers"))
    if "call" in kept.columns:  # a branch is described as its trunk is
        kept = kept.with_columns(call=pl.coalesce("root", "call"))
    kept = kept.with_columns(conversation=pl.coalesce("root", _ID))
    return kept.sort(_ID, "rank", maintain_order=True).drop(places.columns[1:])
