"""Which conversations count as independent, given who speaks in them."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# Someone in this share of the conversations is a fixture of the study, as a chatbot is.
_FIXTURE = 0.9


def cluster_people(
    conversation: np.ndarray, person: np.ndarray, key: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Each conversation's cluster, each turn's person (-1 if unknown or a fixture), and notes.

    Conversations that share a person, directly or through others, form one cluster. Where that
    would join most of the corpus, each conversation goes with its most active person instead.
    """
    total = len(key)
    notes: list[str] = []
    present = pd.DataFrame({"conversation": conversation, "person": person})
    present = present[person >= 0].drop_duplicates()
    present["load"] = present.groupby("person")["conversation"].transform("size")
    fixtures = present.loc[(present["load"] >= _FIXTURE * total) & (present["load"] > 1), "person"]
    if len(fixtures):
        notes.append(
            f"{fixtures.nunique()} of the people speak in nearly every conversation, so results "
            "describe them, not people in general."
        )
        person = np.where(np.isin(person, fixtures.unique()), -1, person)
    present = present[(present["load"] > 1) & ~present["person"].isin(fixtures)]
    if person.max() < 0 and not notes:
        notes.append(
            "No one is identified across conversations, so all are taken to be different people. "
            "If some repeat, intervals are too narrow: name their ids with --column person=NAME."
        )
    if present.empty:
        return np.arange(total), person, notes

    codes, people = pd.factorize(present["person"])
    size = total + len(people)
    links = sparse.coo_array(
        (np.ones(len(present)), (present["conversation"], total + codes)), (size,) * 2
    )
    cluster = connected_components(links, directed=False)[1][:total]
    if np.bincount(cluster).max() > max(total / 2, present["load"].max()):
        present["node"] = total + codes
        present["key"] = key[present["conversation"]]
        present["tie"] = present.groupby("person")["key"].transform("sum")
        busiest = present.sort_values(["load", "tie"]).drop_duplicates("conversation", keep="last")
        cluster = np.arange(total)
        cluster[busiest["conversation"]] = busiest["node"]
        notes.append(
            "Shared people link most conversations, so each is grouped with its most active "
            "person. Intervals allow for that person only."
        )
    cluster = pd.factorize(cluster)[0]
    notes.append(
        f"People repeat: {total} conversations form {cluster.max() + 1} independent clusters, "
        "and strangers come from other clusters."
    )
    return cluster, person, notes
