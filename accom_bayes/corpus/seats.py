"""People are not invented: `Grad A` or `italy` is a seat, which others fill the next time."""

import re

import polars as pl

from accom_bayes.corpus import column_kinds as kinds
from accom_bayes.corpus.columns import match
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.role_words import reads_as_role

# The lists are model-written.
_SEATS = kinds.word_list(
    """austria england france germany italy russia turkey red blue green yellow orange purple pink
    black white grey gray brown north south east west alpha beta gamma delta bravo"""
)
_RANKS = kinds.word_list("grad phd postdoc undergrad prof spk person subject user")
_COUNTED = re.compile(r"(.*?)[ _#-]*(?:(?<![^\W\d_])([a-z])|(?<!\d)(\d\d?))")
_GROUPS = 3
_MOSTLY = 0.8
_ID = "conversation"


def settings(facts: pl.DataFrame, read: pl.Series, context: Context) -> pl.DataFrame:
    """The facts that gather conversations into games or teams, as text, with a row for each.

    An id that several conversations share is one such. `read` numbers those that are kept.
    """
    teams = [name for each in context.named.get("team", ()) for name in match(facts.columns, each)]
    units = [name for name in facts.columns if kinds.is_one_of(name, kinds.UNITS)]
    chosen = facts.select(pl.col(list(dict.fromkeys([*teams, *units, _ID]))).cast(pl.String))
    gathering = [
        each for each in chosen if _GROUPS <= each.gather(read).n_unique() <= len(read) / 2
    ]
    return pl.DataFrame(
        {"team" if each.name in teams else each.name: each for each in gathering[::-1]}
    )


def seated(speakers: pl.DataFrame, groups: pl.DataFrame, context: Context) -> pl.Series | None:
    """If these speakers' names are seats, who is in each: one person a game, or null if unknown.

    `speakers` has a `conversation` and a `name` in each row, and `groups` is from `settings`.
    """
    if speakers[_ID].n_unique() < 2:
        return None
    names = speakers["name"].str.to_lowercase()
    counted = _are_counted_off(speakers)
    listed = names.is_in(_SEATS).sum() >= _MOSTLY * len(names)
    games = [
        game
        for column in groups
        if _everywhere(speakers["name"], game := column.gather(speakers[_ID]))
        and (counted or listed or _has_other_people(game.name, speakers["name"]))
    ]
    if not (counted or listed or games):
        return None
    if not games or counted:  # letters may be dealt again for each meeting
        context.note(
            "Speakers' labels name seats, so they were not taken as the same people in other "
            "conversations. If they are, name their column with --column person=NAME."
        )
        return pl.repeat(None, len(speakers), dtype=pl.String, eager=True)
    game = max(games, key=lambda game: game.n_unique())
    if not kinds.is_one_of(game.name, kinds.SITES):
        context.groups.update(zip(speakers[_ID], game, strict=True))
    context.note(
        "The same labels recur in every game or team, so they were taken as other people in each. "
        "If they are the same people, name their column with --column person=NAME."
    )
    return game + "/" + speakers["name"]


def _are_counted_off(speakers: pl.DataFrame) -> bool:
    """Whether each conversation's labels run from A or 1, but for a few who were silent."""
    places = {name: _place(name) for name in speakers["name"].unique()}
    place = pl.col("name").replace_strict(places, return_dtype=pl.Int32)
    each = speakers.group_by(_ID).agg(
        counted=place.is_not_null().all() & (place.max() <= pl.len() + pl.len() // 3),
    )
    return each["counted"].sum() >= _MOSTLY * len(each)


def _place(name: str) -> int | None:
    """2 for `Grad B` or `Player 2`. None for `Maria B`."""
    if not (found := _COUNTED.fullmatch(name.lower())):
        return None
    if not (found[1] in _RANKS or reads_as_role(found[1])):
        return None
    return int(found[3]) if found[3] else ord(found[2]) - ord("a") + 1


def _everywhere(names: pl.Series, game: pl.Series) -> bool:
    games = pl.DataFrame({"name": names, "game": game}).select(
        pl.col("game").n_unique().over("name")
    )
    everywhere = (games["game"] >= _MOSTLY * game.n_unique()).sum() >= _MOSTLY * len(names)
    return everywhere and game.n_unique() >= _GROUPS


def _has_other_people(column: str, names: pl.Series) -> bool:
    """Teams and schools have. Friends may play many games, if their labels look like names."""
    if kinds.is_one_of(column, kinds.OTHER_PEOPLE):
        return True
    is_game = column == _ID or kinds.is_one_of(column, frozenset({"game"}))
    return is_game and not names.str.contains(r"^\p{Lu}\p{Ll}|\d|[^\p{Latin}\W]").any()
