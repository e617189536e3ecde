import numpy as np
import pytest

from accom_bayes.coordination.exchanges import Messages


@pytest.fixture(scope="session")
def exchanged():
    """Make messages from (target, replier, prompt has it, reply has it, how many times)."""

    def make(*rows):
        a, b, x, y = np.repeat([row[:4] for row in rows], [row[4] for row in rows], axis=0).T
        parent = np.c_[np.full(len(a), -1), 2 * np.arange(len(a))].ravel()
        present = np.c_[x, y].reshape(-1, 1).astype(bool)
        tokens = np.full(len(parent), 5)
        return Messages(np.c_[a, b].ravel(), parent, tokens, present / 5, present, ("c",))

    return make
