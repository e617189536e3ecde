"""Who answers whom, and how alike they are beside strangers: the long table."""

from accom_bayes.pairs.storage import is_saved_table, load_table, save_table
from accom_bayes.pairs.table import about, long_table, similarities
from accom_bayes.pairs.turns import Turns, measure_turns

__all__ = [
    "Turns",
    "about",
    "is_saved_table",
    "load_table",
    "long_table",
    "measure_turns",
    "save_table",
    "similarities",
]
