"""Who answers whom, and how alike they are beside strangers: the long table."""

from accom_bayes.pairs.gaps import pair_rows
from accom_bayes.pairs.provenance import Provenance
from accom_bayes.pairs.storage import load_table, save_table
from accom_bayes.pairs.turns import Turns

__all__ = ["Provenance", "Turns", "load_table", "pair_rows", "save_table"]
