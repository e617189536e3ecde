"""People are not missed: a column that plainly names them is used, wherever it stands."""

import polars as pl

from accom_bayes.corpus.collect import Collector
from accom_bayes.corpus.column_kinds import words
from accom_bayes.corpus.columns import label, plain, usual
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.formats.table import as_text
from accom_bayes.corpus.metadata import without_missing

# Beside the usual names of `person`. The lists are model-written.
_PEOPLE = {"user", "worker", "turker", "mturk", "participant", "account", "enduser", "respondent"}
_IDS = {"id", "uuid", "uid", "hash", "email", "pid"}
_ALONE = {"user", "account", "worker", "username", "pid", "uid"}  # as a fact of a chat with an AI
# What an app shows for anyone who has left it, or who gave no name.
_NAMELESS = (
    r"(?i)^((\w+ (de |do |di )?)(facebook|instagram)|(facebook|instagram)[ -]?(user|nutzer\w*"
    r"|gebruiker)|deleted (account|user)|anonymous( user)?)$"
)


def from_columns(
    messages: pl.DataFrame, facts: pl.DataFrame, collector: Collector, context: Context
) -> pl.DataFrame:
    """Fill `person` in files that gave none. `facts` has a row for each conversation collected."""
    if "person" in context.named:
        return messages
    names = [*facts.columns, *collector.field_names]
    if not (names := [name for name in names if name in _ALONE or set(words(name)[-1:]) & _IDS]):
        return messages
    by_name = pl.Series([bool(origin.individuals) for origin in collector.origins])
    lacking = messages.select(pl.col("person").is_null().all().over("family")).to_series()
    lacking &= ~by_name.gather(messages["origin"])
    others = [name for name in collector.field_names if name not in names]
    columns = {
        name: facts[name].gather(messages["conversation"]) for name in names if name in facts
    }
    columns |= {column.name: column for column in collector.fields(messages["stored"], others)}
    side = messages.select(pl.coalesce("role", "speaker").str.to_lowercase()).to_series()
    sides = {plain(name): name for name in side.unique().drop_nulls()}
    found = []
    for name in sorted(columns, key=lambda name: plain(name) not in usual("person")):
        ids = without_missing(pl.select(label(pl.lit(as_text(columns[name])))).to_series())
        if _names_people(name, with_user=bool(sides.keys() & {"user", "human"})):
            given = pl.when(lacking).then(ids)
        elif owner := sides.get("".join(words(name)[:-1])):  # `tutor_id` is the tutor's
            given = pl.when(lacking & (side == owner)).then(f"{owner} " + ids)
        else:
            continue
        if (person := pl.select(given).to_series()).is_not_null().any():
            context.hint(f"People are identified by {name}. --column person=NAME names another.")
            found.append(person)
            lacking &= person.is_null()
            if _names_people(name, with_user=True):
                break
    return messages.with_columns(person=pl.coalesce("person", *found))


def _names_people(name: str, with_user: bool) -> bool:
    """As `workerId` and `meta_user_id` do, and `user_message_id` and `to_user_id` do not."""
    if plain(name) in usual("person") or name in _ALONE:
        return with_user or name not in _ALONE
    *outer, owner, kind = ("", "", *words(name))
    return kind in _IDS and owner in _PEOPLE and not {"to", "partner", "other"} & set(outer)


def nameless_apart(messages: pl.DataFrame, collector: Collector, context: Context) -> pl.DataFrame:
    """`Facebook user` in two chats is two people, so each gets a number."""
    names = messages["speaker"].unique()
    if (names := names.filter(names.str.contains(_NAMELESS))).is_empty():
        return messages
    messenger = pl.Series([origin.messenger for origin in collector.origins])
    chat = pl.when(messenger.gather(messages["origin"])).then(-1 - pl.col("origin"))
    nameless = pl.col("speaker").is_in(names.implode()) & pl.col("person").is_null()
    number = pl.when(nameless).then(chat.otherwise("conversation").abs()).rank("dense")
    if (count := messages.select(number.max()).item() or 0) < 2:
        return messages
    context.note(f"Deleted or nameless accounts in {count:,} chats were taken as different people.")
    numbered = pl.format("{} {}", "speaker", number)
    return messages.with_columns(speaker=pl.coalesce(numbered, "speaker"))
