"""A user's own long table, put into our form. docs/own_numbers.md describes what it may hold."""

import numpy as np
import pandas as pd

from accom_bayes.corpus.labels import IDS, Key, key_for, mention
from accom_bayes.errors import InputError
from accom_bayes.inference.clusters import PEOPLE
from accom_bayes.measures.own import UNNAMED
from accom_bayes.pairs.people import People
from accom_bayes.pairs.provenance import Provenance
from accom_bayes.pairs.turns import clusters_hide_people, ordered_directions

REPLY = ["conversation", "direction", "turn"]
REQUIRED = (*REPLY, "pair", "measure", "is_within", "similarity")
PERSON, PARTNER = "person", "partner_person"
PERSON_HASH = "person_hash"  # by which two tables can be paired. It is never saved.
_NO_PEOPLE = (
    "The table has no column `person`, so all conversations are taken to be by different people. "
    "If some repeat, intervals are too narrow."
)


def in_our_form(table: pd.DataFrame) -> pd.DataFrame:
    """Two complete rows for each pair and measure, with a `cluster` and without people's ids.

    A table that is already so is returned as it is.
    """
    if not isinstance(table, pd.DataFrame):
        raise InputError("Expected the long table that ab.similarities(corpus) returns.")
    if table.empty:
        raise InputError("The similarity table has no rows.")
    if not _is_paired(table):
        table = _paired(table)
    if PERSON in table and PERSON_HASH not in table:
        return _clustered_by_person(table)
    if "cluster" not in table:
        provenance = Provenance.of(table)
        if not provenance.features:  # the first release's tables say this for themselves
            provenance = _noting(provenance, [_NO_PEOPLE])
        return provenance.attached_to(table.assign(cluster=_numbers(table["conversation"])))
    if table["cluster"].dtype.kind not in "iu" or table["cluster"].min() < 0:
        return table.assign(cluster=_numbers(table["cluster"]))
    return table


def _is_paired(table: pd.DataFrame) -> bool:
    if "gap" in table or not set(REQUIRED) <= set(table):
        return False
    if any(table[name].hasnans for name in (*REQUIRED, "cluster") if name in table):
        return False
    own = table["is_within"] == 1
    # Only our tables have `lag`. Their pairs repeat if two were joined, which `gaps` refuses.
    if "lag" not in table and table[own].duplicated(["measure", "pair"]).any():
        return False
    return bool(2 * own.sum() == len(table))


def _paired(table: pd.DataFrame) -> pd.DataFrame:
    """Each reply's own row, and then that row again with the mean of its strangers."""
    provenance = Provenance.of(table)
    has_gaps = "gap" in table and not ("is_within" in table and (table["is_within"] == 0).any())
    values = ["gap", *table.filter(["similarity"])] if has_gaps else ["is_within", "similarity"]
    rows = _checked(table, values)
    labels = [*REPLY, *rows.filter(["pair", "cluster"]), *([] if has_gaps else ["is_within"])]
    placed = rows[["measure", *labels]].notna().all(axis=1)
    replies = (_from_gaps if has_gaps else _from_similarities)(_in_order(rows[placed]))
    lacking = replies[["similarity", "between"]].isna().any(axis=1)
    if lacking.all():
        raise InputError(f"No reply in the table has all of: {', '.join([*REPLY, *values])}.")

    blank_strangers = pd.Series(False, rows.index)
    if not has_gaps:
        blank_strangers = placed & (rows["is_within"] == 0) & rows["similarity"].isna()
    omissions = {
        "rows that do not say which reply they belong to": rows["measure"][~placed],
        "strangers' rows with no similarity": rows["measure"][blank_strangers],
        "pairs with no value for the partner, or none for strangers": replies["measure"][lacking],
    }
    each = {}
    for measure, size in replies["measure"].value_counts(sort=False).items():
        own = provenance.by_measure.get(str(measure), provenance.but(by_measure={}))
        counts = {why: (of.fillna(measure) == measure).sum() for why, of in omissions.items()}
        lost = int((replies["measure"][lacking] == measure).sum())
        each[str(measure)] = own.leaving_out(counts).but(
            replies=own.replies or int(size),
            pairs=(own.pairs or int(size)) - lost,
            gaps_only=own.gaps_only or "similarity" not in table,
        )

    replies = replies[~lacking].astype({"turn": np.int64})
    replies["direction"] = ordered_directions(replies["direction"])
    paired = replies.drop(columns="between").iloc[np.repeat(np.arange(len(replies)), 2)]
    paired = paired.reset_index(drop=True).assign(
        is_within=np.tile(np.array([1, 0], np.int8), len(replies)),
        similarity=replies[["similarity", "between"]].to_numpy().ravel(),
    )
    first, *others = each
    return each[first].but(by_measure={name: each[name] for name in others}).attached_to(paired)


def _checked(table: pd.DataFrame, values: list[str]) -> pd.DataFrame:
    """With a `measure`, and with `turn` and the `values` as floats."""
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"The similarity table has two columns called {twice!r}. Rename one.")
    if missing := [name for name in (*REPLY, *values) if name not in table]:
        raise InputError(
            f"The similarity table lacks the columns: {', '.join(missing)}. It needs "
            f"{', '.join(REPLY)}, and either gap, or is_within and similarity."
        )
    rows = table.reset_index(drop=True)
    rows["measure"] = rows["measure"].astype("str") if "measure" in rows else UNNAMED.name
    for name in ("turn", *values):
        numbers = pd.to_numeric(rows[name], errors="coerce").astype(float)
        if name == "turn":
            wanted, valid = "whole numbers from 0", (numbers >= 0) & (numbers % 1 == 0)
        elif name == "is_within":
            wanted, valid = "1 or 0", numbers.isin([0, 1])
        else:
            wanted, valid = "finite numbers", numbers.abs() < np.inf
        if len(bad := rows[name][rows[name].notna() & ~valid]):
            raise InputError(
                f"The similarity table's {name!r} must hold {wanted}, or blanks. It has "
                f"{str(bad.iloc[0])[:40]!r}."
            )
        rows[name] = numbers
    return rows


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    """Each conversation's replies as they were said, which the pairs' numbers must follow."""
    keys = rows[["conversation", "turn"]].astype({"conversation": str})
    keys["direction"] = ordered_directions(rows["direction"])
    return rows.loc[keys.sort_values(list(keys), kind="stable").index]


def _from_gaps(rows: pd.DataFrame) -> pd.DataFrame:
    """A row a reply, with `similarity` and `between`. A gap alone is set against 0."""
    own = rows.get("similarity", rows["gap"])
    return rows.drop(columns="gap").assign(
        pair=rows.groupby("measure").cumcount(), similarity=own, between=own - rows["gap"]
    )


def _from_similarities(rows: pd.DataFrame) -> pd.DataFrame:
    """A row a reply, with `similarity` and `between`, either of which may be missing."""
    reply = rows.groupby([*REPLY, *rows.filter(["pair"])], sort=False, observed=True).ngroup()
    rows, own = rows.drop(columns="gap", errors="ignore").assign(pair=reply), rows["is_within"] == 1
    if (twice := rows[own].duplicated(["measure", "pair"])).any():
        raise InputError(
            f"The similarity table has two rows with is_within 1 for turn "
            f"{rows['turn'][twice.idxmax()]:g} of one direction in one conversation. If they are "
            "different replies, number the replies in a column `pair`."
        )
    between = rows["similarity"].mask(own).groupby([rows["measure"], reply]).transform("mean")
    rows = rows.assign(similarity=rows["similarity"].where(own), between=between)
    own_first = rows.sort_values(["measure", "pair", "is_within"], ascending=[True, True, False])
    return own_first.drop_duplicates(["measure", "pair"])


def _clustered_by_person(table: pd.DataFrame) -> pd.DataFrame:
    """Conversations that share a person, or a `cluster` that they already had, form a cluster."""
    provenance, conversation = Provenance.of(table), _numbers(table["conversation"])
    ids = table.reindex(columns=[PERSON, PARTNER]).apply(_as_text)
    codes, names = pd.factorize(pd.concat([ids[PERSON], ids[PARTNER]]))
    replying, answered = codes.reshape(2, -1)
    if PARTNER not in table:
        answered = _other_person(conversation, replying)
    team = np.full(conversation.max() + 1, -1)
    if "cluster" in table:
        team[conversation] = _numbers(table["cluster"])
    people = People.of(np.tile(conversation, 2), np.r_[replying, answered], team)
    cluster = people.cluster[conversation].astype(np.int32)

    table = table.drop(columns=[PARTNER, *PEOPLE], errors="ignore").assign(cluster=cluster)
    table[PERSON] = pd.Categorical.from_codes(
        replying, [f"person {number + 1}" for number in range(len(names))]
    )
    table[PERSON_HASH] = pd.util.hash_pandas_object(ids[PERSON], index=False).to_numpy()
    if clusters_hide_people(people.person, np.tile(conversation, 2), np.tile(cluster, 2)):
        table[PEOPLE] = people.person.reshape(2, -1).T.astype(np.int32)
    provenance = _noting(provenance, list(people.notes) if len(names) else [_NO_PEOPLE])
    if people.given:
        provenance = provenance.throughout(people_given=people.given)
    if _named_after_people(_as_text(table["conversation"]), ids[PERSON]):
        private: Key = key_for([provenance.private], [table]) | {IDS: {}}
        provenance = provenance.throughout(private=private)
        table["conversation"] = table["conversation"].astype("str")
    return provenance.attached_to(table)


def _named_after_people(conversation: pd.Series, person: pd.Series) -> bool:
    """Whether a conversation's id has someone's name; or most have their own person's number."""
    both = pd.DataFrame({"conversation": conversation, "person": person}).dropna().drop_duplicates()
    has_own = sum(who in where for where, who in both.itertuples(index=False))
    return 2 * has_own >= len(both) > 0 or mention(both["conversation"], both["person"].unique())


def _other_person(conversation: np.ndarray, person: np.ndarray) -> np.ndarray:
    """By row: in a conversation of two people, the one who is not replying. Otherwise -1."""
    known = pd.Series(person).where(person >= 0).groupby(conversation)
    other = known.transform("min") + known.transform("max") - person
    return other.where((known.transform("nunique") == 2) & (person >= 0), -1).to_numpy(int)


def _as_text(ids: pd.Series) -> pd.Series:
    """Ids as they were typed: 7, though a blank cell made the column 7.0."""
    return ids.astype("str").str.strip().str.removesuffix(".0").replace("", np.nan)


def _numbers(labels: pd.Series) -> np.ndarray:
    return pd.factorize(labels)[0].astype(np.int32)


def _noting(provenance: Provenance, notes: list[str]) -> Provenance:
    """With these notes in place of any earlier ones on who repeats, for each measure."""
    replaced = ("No one is identified", "People repeat", _NO_PEOPLE, *notes)
    each = {name: _noting(part, notes) for name, part in provenance.by_measure.items()}
    kept = [note for note in provenance.notes if not note.startswith(replaced)]
    return provenance.but(notes=[*kept, *notes], by_measure=each)
