"""Whose id it is, where several speakers of a conversation carry the same one."""

import polars as pl

from accom_bayes.corpus.context import Context
from accom_bayes.corpus.role_words import reads_as_role
from accom_bayes.errors import InputError

_ID_HERE = ("conversation", "given")  # an id in one conversation
_CARRIES = ~pl.col("ai") & ~pl.col("nobody") & pl.col("given").is_not_null()
# In a chat with an AI, every other label stands for the user.
_SHARES = (pl.col("who").filter(_CARRIES).n_unique().over(_ID_HERE) > 1) & ~pl.col("with_ai")
_LISTED = 6


def own_ids(speakers: pl.DataFrame, context: Context) -> pl.Series:
    """For each row of the table of speakers in `roles`, the id `given` if it is that speaker's."""
    own, shared = speakers.filter(_CARRIES & ~_SHARES), speakers.filter(_CARRIES & _SHARES)
    if len(shared):
        owners = _owners(shared, context)
        # Nor does an interviewer own the id of a conversation in which no one else spoke.
        others = shared.filter(~pl.col("label").is_in(owners["label"].implode()))["label"]
        own = own.filter((pl.col("size") > 1) | ~pl.col("label").is_in(others.implode()))
        own = pl.concat([own, owners.select(own.columns)])
    return speakers["entry"].replace_strict(
        own["entry"], own["given"], default=None, return_dtype=pl.String
    )


def has_shared_id(speakers: pl.DataFrame) -> bool:
    return not speakers.filter(_CARRIES & _SHARES).is_empty()


def _owners(shared: pl.DataFrame, context: Context) -> pl.DataFrame:
    if not context.person_of and _are_fixed_groups(shared):
        return shared.with_columns(given=pl.concat_str("given", "folded", separator="/"))
    found = _on_side(shared, context.person_of) if context.person_of else _varying_with_id(shared)
    if found is None and _are_meetings(shared):
        context.groups.update(shared.select(_ID_HERE).rows())
        context.note(
            "A person's id is on all the messages of a meeting, so it was taken as the group's. If "
            "it is one role's, name that with --person-of."
        )
        return shared.clear()
    if found is None:
        raise InputError(
            "Speakers of one conversation carry the same person's id, such as "
            f"{shared['given'][0]!r}, and the data do not show whose it is. They are "
            f"{_labels(shared)}. Name its side with --person-of SIDE (in Python, person_of=). If "
            "it is the id of the pair, give --column team=NAME --column person="
        )
    context.hint(
        f"Where speakers carry the same person's id, it is that of {_labels(found)}. "
        "--person-of names the side."
    )
    return found


def _are_fixed_groups(shared: pl.DataFrame) -> bool:
    """Whether each id always has the same names, and no other id has them: all sides vary."""
    name = pl.col("folded")
    keeps_to_id = pl.col("given").n_unique().over(name) == 1
    always_there = name.n_unique().over(_ID_HERE) == name.n_unique().over("given")
    if shared["given"].n_unique() == 1 and any(map(reads_as_role, shared["folded"].unique())):
        return False  # with one id, a role keeps to it as a name does
    return shared.select((keeps_to_id & always_there).all()).item()


def _are_meetings(shared: pl.DataFrame) -> bool:
    """Whether ids mostly cover three speakers or more."""
    return shared.select((pl.col("who").n_unique().over(_ID_HERE) > 2).mean()).item() > 0.5


def _on_side(shared: pl.DataFrame, side: str) -> pl.DataFrame:
    names = pl.col("name", "label", "direction").str.to_lowercase()
    found = shared.filter(pl.any_horizontal(names == side.strip().lower()))
    if found.is_empty() or found.select(pl.col("who").n_unique().over(_ID_HERE).max()).item() > 1:
        raise InputError(
            f"--person-of {side} must name one of the speakers who carry an id in a conversation. "
            f"They are {_labels(shared)}."
        )
    return found


def _varying_with_id(shared: pl.DataFrame) -> pl.DataFrame | None:
    """A name that keeps to one id is its owner's, and a name that goes with several is not.

    A word for a role says neither: many people may be the `client`, or one the `interviewer`.
    None if that does not settle every conversation.
    """
    roles = [name for name in shared["folded"].unique() if reads_as_role(name)]
    is_role, ids = pl.col("folded").is_in(roles), pl.col("given").n_unique().over("folded")
    is_the_id = pl.col("name") == pl.col("given")
    # The lowest rank has the best claim.
    rank = pl.when(is_the_id).then(0).when(is_role).then(2).when(ids == 1).then(1).otherwise(3)
    ranked = shared.with_columns(rank=rank, ids=ids)
    best = pl.col("rank") == pl.col("rank").min().over(_ID_HERE)
    # Where most ids have a name of their own, one that has a few is that of namesakes.
    if ranked.select((pl.col("rank").min().over(_ID_HERE) <= 1).mean()).item() > 0.5:
        ranked = ranked.with_columns(rank=pl.col("rank") + (pl.col("rank") == 3) * pl.col("ids"))
    found, others = ranked.filter(best), ranked.filter(~best)
    tied = found.select(pl.col("who").n_unique().over(_ID_HERE).max()).item() > 1
    # One who is the owner here and not there may be right by name, but never by role.
    by_role = found.filter(is_role | pl.col("role").is_not_null()).filter(pl.col("rank") > 0)
    if tied or by_role["label"].is_in(others["label"].implode()).any():
        return None
    return found


def _labels(speakers: pl.DataFrame) -> str:
    labels = speakers.select(pl.coalesce("role", "name")).to_series().unique(maintain_order=True)
    listed = ", ".join(repr(label) for label in labels.head(_LISTED))
    return f"{listed} and others" if len(labels) > _LISTED else listed
