"""Tables and records with a whole conversation in each row: in a cell, in lists, or in columns."""

from accom_bayes.corpus.formats.nested.cells import are_roles, separated
from accom_bayes.corpus.formats.nested.recognising import SAMPLE, is_dialogue, recognise
from accom_bayes.corpus.formats.nested.rows import batches, from_rows, in_rows

__all__ = [
    "SAMPLE",
    "are_roles",
    "batches",
    "from_rows",
    "in_rows",
    "is_dialogue",
    "recognise",
    "separated",
]
