"""Who answers whom, and how alike they are beside strangers: the long table."""

from accom_bayes.pairs.gaps import about
from accom_bayes.pairs.storage import load_table, save_table
from accom_bayes.pairs.turns import Turns

__all__ = ["Turns", "about", "load_table", "save_table"]
