"""Meetings of strangers in several roles, in which one role may follow another."""

import numpy as np
import pandas as pd

from accom_bayes.findings.truth import Following, Truth

from .planting import Planted, mixed_in
from .texts import Texts
from .worlds import World

ROLES = ("leader", "designer", "engineer", "analyst", "writer", "tester")
FOLLOWER, FOLLOWED = "designer", "leader"
_EXCHANGES = 4  # between two roles, before another two take over


def plant_meetings(world: World, texts: Texts, rng: np.random.Generator) -> Planted:
    """Each role speaks a stranger's turns. The designer takes `world.model` from the leader.

    Four roles are each fitted apart, and six are pooled.
    """
    roles = ROLES[: rng.choice([4, 6])]
    pool = texts.chats(world.source)
    rows = []
    for meeting in range(world.conversations // 5 + 12):
        # Of unequal turns, roles have the short and the long ones in turn.
        voices = {
            role: [turn for i in rng.integers(len(pool), size=8) for turn in pool[i][n % 2 :: 2]]
            for n, role in enumerate(roles)
        }
        last_role, last_turn = None, []
        for _ in range(2 * len(roles)):
            first = rng.choice([role for role in roles if role != last_role])
            second = rng.choice([role for role in roles if role != first])
            for role in [str(first), str(second)] * _EXCHANGES:
                turn = voices[role].pop(0)
                if (role, last_role) == (FOLLOWER, FOLLOWED):
                    turn = mixed_in(turn, last_turn, world.model, rng)
                rows.append({"conversation": meeting, "role": role, "text": "".join(turn)})
                last_role, last_turn = role, turn
    share = world.model / (len(roles) - 1)  # over the replies to every role
    sides = {role: Following(share * (role == FOLLOWER)) for role in roles}
    return Planted(pd.DataFrame(rows), Truth(sides | {"all": Following(share / len(roles))}))
