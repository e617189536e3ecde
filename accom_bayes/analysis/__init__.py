"""A plan applied to an input, in stages. Each stage knows only the one before it:

    FromCorpus     FromTurns     FromTable     FromFit
    corpus   ->    turns   ->    table   ->    fit

An analysis starts at the stage of its input, and computes each later step once.
"""

from accom_bayes.analysis.corpus_stage import FromCorpus
from accom_bayes.analysis.stages import Analysis, FromFit, FromTable, FromTurns
from accom_bayes.analysis.starting import Source, analysis_of, marked, similarities, start

__all__ = [
    "Analysis",
    "FromCorpus",
    "FromFit",
    "FromTable",
    "FromTurns",
    "Source",
    "analysis_of",
    "marked",
    "similarities",
    "start",
]
