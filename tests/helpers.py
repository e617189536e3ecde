"""Short ways to reach the steps of an analysis."""

import importlib.util

import numpy as np
import pandas as pd
import pytest

from accom_bayes.analysis import start
from accom_bayes.inference.classical import cluster_robust, t_interval
from accom_bayes.pairs.gaps import directions
from accom_bayes.pairs.uptake import SCORES
from accom_bayes.plan import Plan

needs_model = pytest.mark.skipif(
    not importlib.util.find_spec("en_core_web_sm"), reason="en_core_web_sm is not installed"
)
# The same advice in each language that has a word list.
SAID = {
    "en": "I think that you can take the train to the coast and then walk along it.",
    "de": "Ich glaube, dass du mit dem Zug zur Küste fahren und dann am Meer wandern kannst.",
    "nl": "Ik denk dat je de trein naar de kust kunt nemen en daarna langs de zee kunt lopen.",
    "fr": "Je pense que tu peux prendre le train jusqu'à la côte et marcher au bord de l'eau.",
    "es": "Creo que puedes tomar el tren a la costa y no me parece muy lejos de los pueblos.",
    "pt": "Acho que você pode pegar o trem até a costa e depois caminhar pela praia com eles.",
    "it": "Penso che tu possa prendere il treno fino alla costa e poi camminare lungo il mare.",
    "ru": "Я думаю, что можно доехать на поезде до побережья, а потом пойти пешком.",
    "zh": "我觉得你可以坐火车去海边，然后沿着海岸走一走。",
    "ja": "私は電車で海まで行って、そこから歩けばいいと思います。",
}


def analysis(source, **choices):
    return start(source, Plan(**choices))


def long_table(source, measure=None, **choices):
    return analysis(source, measure=measure, **choices).table


def measure_turns(corpus, **choices):
    return analysis(corpus, **choices).turns


def clustered(pairs, column="gap"):
    """By statsmodels, with errors by cluster: beta1 and beta3, or the mean of a score."""
    found = []
    for direction, rows in directions(pairs.dropna(subset=column)):
        turn, group = rows["turn_c"] - rows["turn_c"].mean(), pd.factorize(rows["cluster"])[0]
        x = np.column_stack([np.ones(len(rows)), turn])[:, : 1 + turn.any()]
        terms = [column] if column in SCORES else ["beta1", "beta3"]
        fitted = cluster_robust(rows[column].to_numpy(), x, group)
        for term, beta, sd in zip(terms, *fitted, strict=False):
            found.append(
                {"direction": direction, "term": term, **t_interval(beta, sd, group.max())}
            )
    return pd.DataFrame(found)


def parameters(fit, draws):
    """Evenly spaced draws of a fit's parameters, as one chain."""
    return fit._posterior.thinned(draws)


def cut_monologues(texts, seed=0):
    """Each text as a chat with no partner: 11 turns a side, of about 15 and 100 words."""
    rng, rows = np.random.default_rng(seed), []
    for number, text in enumerate(texts):
        sizes = np.ceil(np.tile([15, 100], 11) * np.exp(0.8 * rng.normal(size=22))).astype(int)
        spoken = text.split()
        start = rng.integers(max(len(spoken) - sizes.sum(), 0) + 1)
        for place, (size, end) in enumerate(zip(sizes, start + sizes.cumsum(), strict=True)):
            if end <= len(spoken):
                role = ("user", "model")[place % 2]
                rows.append((number, role, " ".join(spoken[end - size : end])))
    return pd.DataFrame(rows, columns=["conversation", "role", "text"])
