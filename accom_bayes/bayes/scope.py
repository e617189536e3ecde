"""Whom an answer is about, and how much of the input it rests on. It is said beside the answer."""

from typing import Any

import pandas as pd

from accom_bayes.pairs.enough import by_stretch
from accom_bayes.pairs.gaps import OUTSIDE, about
from accom_bayes.plan import span


def against(facts: dict[str, Any]) -> str:
    """What a reply is compared with, as a key of `sentences.AGAINST`."""
    if facts["baseline"] == "local":
        return "local"
    return "own" if facts.get("people_given") else "strangers"


def whom(facts: dict[str, Any]) -> list[str]:
    conversations = facts["conversations"]
    if facts.get("local"):
        these = (
            "this one conversation"
            if conversations == 1
            else f"these {conversations:,} conversations"
        )
        return [
            f"These results are about the speakers in {these} only, not people in general. There "
            "are too few people to compare with strangers, so each reply is compared with the same "
            "partner's other turns nearby, in short stretches. Beta1 is therefore "
            "local likeness, which cannot be set beside the beta1 of a corpus."
        ]
    if given := facts.get("people_given"):
        who = (
            "the one person or team who holds"
            if given == 1
            else f"the {given} people or teams who hold"
        )
        return [
            f"These results are about {who} these conversations, not people in general. Each reply "
            "is compared with their other conversations, in place of strangers'."
        ]
    return []


def of_table(table: pd.DataFrame) -> list[str]:
    """`whom`, for an answer that rests on several fits of parts of a table."""
    size = {"conversations": table["conversation"].nunique(), "local": by_stretch(table)}
    return whom(about(table) | size)


def coverage(facts: dict[str, Any], *, sloped: bool) -> list[str]:
    said, total = [], facts.get("replies", 0)
    if (lost := total - facts["pairs"]) > 0:
        said.append(
            f"This uses {facts['pairs']:,} of the {total:,} replies that could be measured, and "
            f"leaves out {lost:,}{f' ({lost / total:.0%})' if lost >= total / 100 else ''}."
        )
        for reason, count in facts["left_out"].items():
            if reason.startswith(OUTSIDE):
                said[0] += (
                    f" {count:,} are {reason.removeprefix('pairs ')}; --turns all takes them in."
                )
    if whole := sum(n for why, n in facts["left_out"].items() if why.startswith("conversations")):
        said.append(f"{whole:,} of the conversations are left out whole.")
    if sloped and facts.get("after_slope"):
        said.append(
            f"Beta3 is for turns {span(facts['slope_window'])}, so that a few long conversations "
            f"do not decide it. The {facts['after_slope']:,} later replies count for other terms."
        )
    return said
