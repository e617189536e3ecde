"""From a corpus to a `Coordination`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from accom_bayes.analysis import Analysis
from accom_bayes.analysis import marked as with_marked_labels
from accom_bayes.coordination import published, status, wording
from accom_bayes.coordination.exchanges import Exchanges, Messages
from accom_bayes.coordination.headline import fit
from accom_bayes.coordination.model import EFFORT
from accom_bayes.coordination.people import People
from accom_bayes.coordination.posterior import ALL, EVERYONE, TABLES, Headline
from accom_bayes.coordination.result import Coordination
from accom_bayes.coordination.verdicts import with_verdicts
from accom_bayes.corpus import Corpus
from accom_bayes.corpus.marks import with_real_names
from accom_bayes.errors import InputError, TooLittleData
from accom_bayes.intervals import COLUMNS
from accom_bayes.output import PathLike
from accom_bayes.pairs.pairs import Pairs
from accom_bayes.plan import Plan

LEXICON = Path(__file__).with_name("style.dic")
UNKNOWN = "unknown"
_WORDLESS = "exchanges in which one side has no words clearly its own (in the posterior only)"


def coordination(
    corpus: Corpus,
    lexicon: Any = None,
    by: str | None = None,
    *,
    seed: int | None = 0,
    categories: Sequence[str] | None = None,
    min_replies: int = 10,
    posterior: bool = True,
    draws: int = EFFORT.draws,
    any_language: bool = False,
    cache: bool | PathLike = True,
    scheduler: str | None = None,
) -> Coordination:
    """Cohesion, accommodation, influence and symmetry among people who answer each other often.

    Parameters
    ----------
    corpus : from `read`, with speakers who keep their names across conversations.
    lexicon : a LIWC-format file or a loaded lexicon. By default, our list of 14 dimensions.
    by : an attribute of speakers whose groups are compared. By default their roles, if any.
    categories : the lexicon's categories to use. By default all.
    min_replies : the least denominator of a pair's published score. The posterior uses all pairs.
    posterior : False gives only the published estimators, which need no sampling.
    draws : in each chain; doubled as needed until the chains converge.
    any_language, cache, scheduler : as for `features.extract`.

    Examples
    --------
    >>> from accom_bayes.coordination import simulate_forum
    >>> said = ab.coordination(ab.read(simulate_forum()), posterior=False).sentences
    """
    if not isinstance(corpus, Corpus):
        raise InputError("coordination takes a corpus: pass accom_bayes.read(your_data).")
    if not min_replies >= 1:
        raise InputError("min_replies must be 1 or more.")
    if not posterior and (by, draws) != (None, EFFORT.draws):
        raise InputError("The options `by` and `draws` cannot apply without the posterior.")
    effort, seed = EFFORT.but(draws=draws), seed or 0
    _require_pairs(corpus.turns["person"].to_numpy(), corpus.turns["partner"].to_numpy())
    plan = Plan(
        seed=seed, any_language=any_language, cache=cache, scheduler=scheduler, uptake=posterior
    )
    analysis = Analysis(corpus, plan.but(lexicon=LEXICON if lexicon is None else lexicon))
    (analysis,), pseudonyms = with_marked_labels(analysis)
    people = People.of(analysis.corpus, _arranged(corpus)[1])
    by = by or people.default_by()
    groups = None if by is None else people.groups(by)
    messages, left_out = marked(analysis, categories)
    _require_pairs(messages.person, messages.parent)
    exchanges = Exchanges.of(messages)

    replies = int(np.sum(messages.parent >= 0))
    left_out["replies without two lasting people (in cohesion only)"] = replies - len(
        exchanges.reply
    )
    notes = list(corpus.notes)
    headline = Headline()
    if posterior:
        alone = int(exchanges.replies[~exchanges.comparable].sum())
        left_out["replies with no other of their pair to compare (in the posterior only)"] = alone
        wordless = (messages.tokens[[exchanges.prompt, exchanges.reply]] == 0).any(axis=0)
        left_out[_WORDLESS] = int(wordless.sum())
        if groups is not None:
            if missing := groups.isna().sum():
                notes.append(
                    f"{missing:,} people have no one {by!r}, and form the group {UNKNOWN!r}."
                )
            groups = groups.fillna(UNKNOWN)
        headline = fit(exchanges, groups, seed=seed, effort=effort)

    names, counts = messages.categories, published.Counts.of(exchanges, min_replies)
    orders, shuffles, folds = np.random.default_rng(seed).spawn(3)
    tested = published.one_order(counts, orders)
    influence = pd.DataFrame(counts.influence, columns=list(names))
    attributes, unused = people.status()
    if unused:
        notes.append(
            f"Not compared with influence (text, or the same for all): {', '.join(unused)}."
        )
    if checks := headline.checks():
        notes.append(
            f"All posteriors shown converged: R-hat at most {checks['max_rhat']:.3f}, ESS at least "
            f"{min(checks['min_ess_bulk'], checks['min_ess_tail']):.0f}, no divergences."
        )
    tables = {name: headline.table(name) for name in TABLES} | {
        "cohesion": published.cohesion(messages),
        "accommodation": published.accommodation(counts, tested, names),
        "comparisons": published.comparisons(tested, names),
        "imbalance": published.imbalance(counts, names, shuffles),
        "status": status.correlations(influence, exchanges.ends, attributes),
        "prediction": status.prediction(influence, exchanges.ends, attributes, folds),
    }
    tables["adjusted"] = with_verdicts(
        tables["adjusted"], tables["adjusted"]["direction"] == EVERYONE
    )
    tables |= {t: with_verdicts(tables[t], tables[t]["term"]) for t in ("contrasts", "influence")}
    tables |= {t: with_verdicts(tables[t]) for t in ("accommodation", "cohesion")}
    words = analysis.turns.features.about
    settings = {"lexicon": words["lexicon"], "lexicon_hash": words["lexicon_hash"], "by": by}
    result = Coordination(
        "Coordination",
        {"estimates": _estimates(tables), **tables},
        notes=notes,
        left_out={reason: count for reason, count in left_out.items() if count},
        facts={
            "replies": replies,
            "people": len(np.unique(exchanges.ends)),
            "dyads": len(exchanges.ends),
            "pairs": int(np.sum(exchanges.replies > 0)),
            "settings": settings | {"min_replies": min_replies, "seed": seed},
            "diagnostics": checks,
        },
        pairs=_pairs(exchanges, counts, headline, people),
        headline=headline,
        pseudonyms=pseudonyms,
    )
    result = replace(result, sentences=wording.sentences(result))
    return replace(result.rewritten(with_real_names), marked=result)


def _estimates(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    parts = [tables["adjusted"].assign(term="adjusted_accommodation")]
    parts += [tables[t].assign(term=t, direction=EVERYONE) for t in ("accommodation", "cohesion")]
    table = pd.concat([part for part in parts if len(part)], ignore_index=True)
    columns = ["direction", "term", "category", *COLUMNS, "p_direction", "p_value", "pairs"]
    return table.reindex(columns=[*columns, "verdict", "note"]).astype({"pairs": "Int64"})


def marked(analysis: Analysis, categories: Sequence[str] | None) -> tuple[Messages, dict[str, int]]:
    """Each message's categories and their rates, and what was left out on the way."""
    turns, features = analysis.turns, analysis.turns.features
    offered = list(features.names)
    wanted = (
        [categories] if isinstance(categories, str) else list(dict.fromkeys(categories or offered))
    )
    if unknown := [name for name in wanted if name not in offered]:
        raise InputError(f"The word list has no {unknown[0]!r}. It has: {', '.join(offered)}.")
    if ALL in wanted:
        raise InputError(f"The name {ALL!r} is taken by the summary. Rename that category.")

    pairs = Pairs.of(turns, analysis.plan)
    uncovered = {
        "replies in conversations that the word list does not cover": int((~pairs.measured).sum())
    }
    pairs, (order, person) = pairs[pairs.measured], _arranged(analysis.corpus)
    parent = np.full(len(order), -1)
    parent[pairs.reply] = np.argsort(order)[pairs.source]
    columns, own = [offered.index(name) for name in wanted], turns.own
    messages = Messages(
        person=person[order],
        parent=parent[order],
        tokens=np.where(own.doubtful, 0, own.tokens)[order],
        rates=own.rates[:, columns][order],
        present=(features.values[:, columns] > 0)[order],
        categories=tuple(wanted),
    )
    return messages, turns.left_out | uncovered


def _arranged(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """An order of the turns, and a number for each turn's person, that depend only on content.

    So the order of the file changes no result, and a saved number says nothing about a name.
    """
    key = corpus.conversations["key"].to_numpy()[corpus.turns["conversation"].to_numpy()]
    order = np.argsort(key, kind="stable")
    person = corpus.turns["person"].to_numpy().astype(np.int64)
    lasting = order[person[order] >= 0]
    person[lasting] = pd.factorize(person[lasting])[0]
    return order, person


def _require_pairs(person: np.ndarray, parent: np.ndarray) -> None:
    pairs = pd.DataFrame({"b": person, "a": person[parent]})[parent >= 0]
    pairs = pairs[(pairs >= 0).all(axis=1) & (pairs["a"] != pairs["b"])]
    if pairs.empty:
        raise TooLittleData(
            "Coordination needs people who answer each other many times, and no reply here has a "
            "lasting person on both sides: labels such as A and B, roles and AI models are not "
            "people. If a column identifies people, name it with --column person=NAME."
        )
    if not pairs.duplicated().any():
        raise TooLittleData(
            "Coordination needs people who answer each other many times, and here no one answers "
            "the same person twice."
        )


def _pairs(
    exchanges: Exchanges, counts: published.Counts, headline: Headline, people: People
) -> pd.DataFrame:
    """One row a dyad and category."""
    who = pd.DataFrame(exchanges.ends, columns=["a", "b"])
    for side in "ab":
        who[f"{side}_name"] = people.names.loc[who[side]].to_numpy()
    who[["b_replies", "a_replies"]] = exchanges.replies.reshape(-1, 2)
    scores = np.concatenate([counts.accommodation, counts.influence[:, None]], axis=1)
    columns = ["published_b_follows_a", "published_a_follows_b", "published_influence"]
    raw = {
        name: pd.DataFrame(scores[..., c], columns=columns)
        for c, name in enumerate(exchanges.messages.categories)
    }
    tables = {
        name: pd.concat([who, raw.get(name), headline.dyads.get(name)], axis=1)
        for name in raw | headline.dyads
    }
    return pd.concat(tables, names=["category"]).reset_index(level=0).reset_index(drop=True)
