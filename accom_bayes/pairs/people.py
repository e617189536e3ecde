"""Which conversations count as independent, given who speaks in them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from accom_bayes.inference.clusters import MIN_CLUSTERS

# Someone with this many conversations can be compared with their own others.
_OWN_BASELINE = 5


@dataclass(frozen=True)
class People:
    """Who links the conversations.

    Where shared people leave too few clusters, the busiest are *taken as given*, as a chatbot is:
    results are then about them, and they link nothing.

    Attributes
    ----------
    cluster : (conversation,) one number for those that share a person or a team.
    setting : (conversation,) one number for those that have the same people taken as given.
    person : (turn,) the speaker's number; -1 for the unidentified, and for those taken as given.
    given : how many people or teams are taken as given.
    members : a row for each conversation and `member`: a person, or a team as a negative number.
        `load` counts that member's conversations, and `size` their turns.
    """

    cluster: np.ndarray
    setting: np.ndarray
    person: np.ndarray
    given: int
    notes: tuple[str, ...]
    members: pd.DataFrame

    @classmethod
    def of(cls, conversation: np.ndarray, person: np.ndarray, team: np.ndarray) -> "People":
        members = pd.DataFrame(
            {
                "conversation": np.r_[conversation[person >= 0], np.flatnonzero(team >= 0)],
                "member": np.r_[person[person >= 0], -2 - team[team >= 0]],
            }
        ).drop_duplicates()
        members["size"] = np.bincount(conversation)[members["conversation"]]
        by_member = members.groupby("member")["size"]
        members = members.assign(load=by_member.transform("size"), size=by_member.transform("sum"))
        cluster, notes = _clusters(members, len(team))
        if members.empty and len(team) > 1:
            notes.append(
                "No one is identified across conversations, so all are taken to be different "
                "people. If some repeat, intervals are too narrow: name their ids with --column "
                "person=NAME."
            )
        people = general = cls(cluster, np.zeros_like(cluster), person, 0, tuple(notes), members)
        while people.cluster.max() + 1 < MIN_CLUSTERS:
            if (fewer := people.busiest_given()) is people:
                return general
            people = fewer
        return people

    def busiest_given(self) -> "People":
        """With the busiest of each cluster taken as given."""
        members = self.members
        most = members.groupby(self.cluster[members["conversation"]])["load"].transform("max")
        busiest = members["member"][members["load"] >= np.maximum(most, _OWN_BASELINE)].unique()
        if not len(busiest):
            return self
        given = members["member"].isin(busiest)
        theirs = np.isin(np.arange(len(self.cluster)), members["conversation"][given])
        both = self.setting * (self.cluster.max() + 2) + np.where(theirs, self.cluster + 1, 0)
        cluster, notes = _clusters(members[~given], len(self.cluster))
        return People(
            cluster,
            pd.factorize(both)[0],
            np.where(np.isin(self.person, busiest), -1, self.person),
            self.given + len(busiest),
            tuple(notes),
            members[~given],
        )


def _clusters(members: pd.DataFrame, total: int) -> tuple[np.ndarray, list[str]]:
    """Conversations that share a member, directly or through others, form one cluster.

    Where that would join most of the corpus, each goes with its most active member instead. Its
    other people are then crossed with the clusters: see `inference.clusters`.
    """
    members, notes = members[members["load"] > 1], []
    if members.empty:
        return np.arange(total), []
    node = total + pd.factorize(members["member"])[0]
    links = sparse.coo_array(
        (np.ones(len(members)), (members["conversation"], node)), (node.max() + 1,) * 2
    )
    cluster = connected_components(links, directed=False)[1][:total]
    if np.bincount(cluster).max() > max(total / 2, members["load"].max()):
        ranked = members.assign(node=node).sort_values(["load", "size", "member"])
        busiest = ranked.drop_duplicates("conversation", keep="last")
        cluster = np.arange(total)
        cluster[busiest["conversation"]] = busiest["node"]
        notes.append(
            "Shared people link most conversations, so each is grouped with its most active "
            "person. Intervals allow for that, and for both people in every reply."
        )
    cluster = pd.factorize(cluster)[0]
    if cluster.max():
        who = "Teams" if (members["member"] < 0).all() else "People"
        notes.append(
            f"{who} repeat: {total:,} conversations form {cluster.max() + 1:,} separate clusters."
        )
    return cluster, notes
