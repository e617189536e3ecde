"""Attributes of speakers, from the corpus or from a second table."""

import pandas as pd
import polars as pl

from accom_bayes.corpus import numbers
from accom_bayes.corpus.columns import Named, find, label, match
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.metadata import typed
from accom_bayes.errors import InputError


def keyed(table: pl.DataFrame, named: Named, where: str) -> pl.DataFrame:
    """The user's table of attributes, with its column of speakers (else its first) as `speaker`."""
    names = table.columns
    found = find(names, named, ["speaker"]) or find(names, {}, ["speaker", "person", "id"])
    key = next(iter(found.values()), names)[0]
    table = table.with_columns(label(pl.col(key).cast(pl.String)))
    table = table.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    table = table.filter(pl.col(key).is_not_null()).unique(maintain_order=True)
    if len(twice := table.filter(pl.col(key).is_duplicated())):
        raise InputError(f"{where}: two different rows describe {twice[key][0]!r}. Keep one.")
    return pl.DataFrame([table[key].alias("speaker"), *table.drop(key, "speaker", strict=False)])


def _merged(context: Context) -> pl.DataFrame:
    """Later tables win, and the user's comes last."""
    table = pl.concat(context.speakers, how="diagonal_relaxed")
    return table.group_by("speaker").agg(pl.all().drop_nulls().last())


def roles_from_attributes(messages: pl.DataFrame, context: Context) -> pl.DataFrame:
    """Give messages their speaker's role: the attribute named by --column role=, or `role`."""
    if not context.speakers:
        return messages
    table = _merged(context)
    if not table["speaker"].is_in(messages["speaker"].unique().implode()).any():
        raise InputError(
            "The table of speakers names none of the corpus's speakers. Head the column that "
            "holds their names or ids 'speaker'."
        )
    chosen = context.role_attribute or ("" if "role" in context.named else "role")
    if not (found := match(table.columns, chosen)):
        return messages
    role = pl.col("speaker").replace_strict(
        table["speaker"], table[found[0]].cast(pl.String), default=None
    )
    return messages.with_columns(role=role if context.role_attribute else pl.coalesce("role", role))


def attribute_table(speakers: pd.Index, context: Context) -> pd.DataFrame:
    index = pd.Index(speakers, name="speaker")
    if not context.speakers:
        return pd.DataFrame(index=index)
    table = _merged(context)
    if missing := len(index.difference(table["speaker"].to_list())):
        context.note(f"{missing:,} of {len(index):,} speakers are not in the table of speakers.")
    names = table["speaker"]
    attributes = [
        numbers.checked(typed(column), lambda row: f"for the speaker {names[row]!r}", context)
        for column in table.drop("speaker")
    ]
    table = pl.DataFrame([names, *attributes])
    return table.to_pandas().set_index("speaker").reindex(index)
