"""Which conversations of different conditions go together.

Those that do get one cluster's number, and so the same weights in the bootstrap.
"""

from dataclasses import dataclass
from itertools import count, product

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from accom_bayes.analysis import Analysis
from accom_bayes.inference.clusters import MIN_CLUSTERS
from accom_bayes.pairs.own_table import PERSON, PERSON_HASH
from accom_bayes.pairs.provenance import Provenance

_LARGEST = 0.25  # of all conversations, in one cluster


@dataclass(frozen=True)
class Pairing:
    """The arms' tables, with a `cluster` that they share; and how many are in several arms."""

    tables: list[pd.DataFrame]
    by: list[str]
    shared: int

    @classmethod
    def of(cls, sources: list[Analysis], tables: list[pd.DataFrame]) -> "Pairing":
        """A link that is mere coincidence costs nothing, since what it ties is then estimated."""
        each = [
            table[["conversation", "cluster"]].drop_duplicates("conversation") for table in tables
        ]
        nodes = pd.concat(each, keys=range(len(each)), names=["arm", None]).reset_index("arm")
        nodes = nodes.astype({"conversation": str}).reset_index(drop=True).reset_index(names="node")
        together = sources[0] is sources[1]
        own = nodes.assign(key=nodes["cluster"] * len(each) + (0 if together else nodes["arm"]))
        links = {}
        if together or not any(Provenance.of(table).generated_ids for table in tables):
            links["an id"] = nodes.assign(key=nodes["conversation"])
        keys = {"a participant": _people} if all(s.has_corpus for s in sources) else {}
        if all(source.has_text for source in sources):
            links, keys = {}, keys | {"a prompt": _prompts}
        for name, f in keys.items():
            links[name] = nodes.merge(pd.concat(f(s).assign(arm=n) for n, s in enumerate(sources)))
        if not together and all(PERSON_HASH in table for table in tables):
            links["a participant"] = nodes.merge(pd.concat(map(_people_in, tables, count())))
        links = {n: t for n, t in links.items() if t.groupby("key")["arm"].nunique().max() > 1}
        least = np.minimum(own.groupby("arm")["key"].nunique(), MIN_CLUSTERS)
        most = max(_LARGEST * len(nodes), own["key"].value_counts().max())
        # A few prompts or people that join everything are the study's setting, not its units.
        for used in product([True, False], repeat=len(links)):
            by = [name for name, use in zip(links, used, strict=True) if use]
            cluster = _joined([own, *(links[name] for name in by)], len(nodes))
            if (
                np.bincount(cluster).max() <= most
                and (pd.Series(cluster).groupby(nodes["arm"]).nunique() >= least).all()
            ):
                break
        nodes["cluster"] = cluster
        renumbered = [
            table.assign(
                cluster=table["conversation"]
                .astype(str)
                .map(part.set_index("conversation")["cluster"])
            )
            for table, (_, part) in zip(tables, nodes.groupby("arm"), strict=True)
        ]
        shared = int((nodes.groupby("cluster")["arm"].nunique() > 1).sum())
        return cls(renumbered, by or ["a person or a conversation"], shared)


def _people(analysis: Analysis) -> pd.DataFrame:
    turns = analysis.layout
    known = turns.person >= 0
    return _keyed(analysis, turns.conversation[known], analysis.corpus.people[turns.person[known]])


def _people_in(table: pd.DataFrame, arm: int) -> pd.DataFrame:
    rows = table.loc[table[PERSON].notna(), ["conversation", PERSON_HASH]].drop_duplicates()
    return rows.astype({"conversation": str}).rename(columns={PERSON_HASH: "key"}).assign(arm=arm)


def _prompts(analysis: Analysis) -> pd.DataFrame:
    turns = analysis.layout
    first = np.flatnonzero((turns.position == 0) & turns.usable)
    texts = analysis.corpus.texts(first).str.to_lowercase().str.replace_all(r"\W+", "")
    return _keyed(analysis, turns.conversation[first], texts.hash().to_numpy())


def _keyed(analysis: Analysis, conversation: np.ndarray, key: np.ndarray) -> pd.DataFrame:
    """Without what very many share, such as "hi"."""
    ids = analysis.corpus.conversations["conversation"].to_numpy()
    rows = pd.DataFrame({"conversation": ids[conversation], "key": key}).drop_duplicates()
    return rows[rows.groupby("key").transform("size") <= max(len(ids) / MIN_CLUSTERS, 2)]


def _joined(links: list[pd.DataFrame], size: int) -> np.ndarray:
    ends = pd.concat(
        pd.DataFrame({"a": t["node"], "b": t.groupby("key")["node"].transform("first")})
        for t in links
    )
    graph = sparse.coo_array((np.ones(len(ends)), (ends["a"], ends["b"])), (size, size))
    return connected_components(graph, directed=False)[1]
