"""Judging what a command printed, and what it could have printed, against the truth."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import nan

from accom_bayes.findings import KINDS, PAIR
from accom_bayes.findings.truth import Following, Truth
from accom_bayes.statement import Finding

from .commands import LIMIT, Command
from .experiments import experiment_candidates
from .forums import FORUM_KINDS, forum_candidates
from .meetings import FOLLOWED

_OF_THE_PAIR = (
    *("grows", "falls", "changes_course", "steady", "sides_differ"),
    *("goes_with_outcome", "unrelated_to_outcome", "goes_with_outcome_within_person"),
    *("association_range", "moderates"),
)
_OF_THE_MODEL = ("check_fails", "check_passes")


def judged(printed: list[Finding], candidates: list[Finding], truth: Truth) -> list[dict]:
    """A row for each kind and direction.

    `at_risk` says that some finding of that kind would be false there, and `false` that one was
    printed. `open` says that one would be true, and `found` that one was printed.
    """
    rows: dict[tuple[str, str], dict] = {}
    for finding in [*candidates, *printed]:
        key, was_printed = (finding["kind"], finding["direction"]), "sentence" in finding
        row = rows.setdefault(key, dict.fromkeys(("at_risk", "false", "open", "found"), False))
        could, did = ("open", "found") if is_true(finding, truth) else ("at_risk", "false")
        row[could] = True
        row[did] |= was_printed
        if was_printed and did == "false":
            row["sentence"] = finding["sentence"]
    return [{"kind": kind, "direction": who, **row} for (kind, who), row in rows.items()]


def is_true(finding: Finding, truth: Truth) -> bool:
    nobody = dict.fromkeys(truth.sides, Following())
    if finding.get("measure") == "length":  # which replacing words leaves as it was
        truth = replace(truth, sides=nobody)
    if finding.get("source_role", FOLLOWED) != FOLLOWED and finding["kind"] != "alike":
        truth = replace(truth, sides=nobody)
    if "group" in finding and not truth.groups and finding["group"] not in truth.sides:
        truth = replace(truth, groups=_ranges(finding, truth))
    return bool(KINDS[finding["kind"]].is_true(truth, finding))


def _ranges(finding: Finding, truth: Truth) -> dict[str, Truth]:
    """The truth in each of two ranges of `strength`, whose labels begin with their lowest value."""

    def within(label: str) -> Truth:
        times = 0.25 + float(label.split()[0]) if truth.dependence["strength"] else 1
        scaled = {
            name: replace(side, last_turn=times * side.last_turn, history=times * side.history)
            for name, side in truth.sides.items()
        }
        return replace(truth, sides=scaled)

    return {finding[name]: within(finding[name]) for name in ("group", "versus")}


def candidates(command: Command, truth: Truth) -> Iterator[Finding]:
    """Findings of each kind that the command has, for each side, sign and source."""
    if command.kinds == FORUM_KINDS:
        yield from forum_candidates(truth)
        return
    if "arms_differ" in command.kinds:
        yield from experiment_candidates(command.kinds, truth)
        return
    sides = [name for name in truth.sides if name != "all"]
    groups = ("B", "A") if truth.groups else sides[:2]
    if "changes_with" in command.kinds:
        groups = ("1.5", "0")
    for kind in command.kinds:
        directions = ["model"] if kind in _OF_THE_MODEL else sides
        if kind in _OF_THE_PAIR:
            directions = [PAIR]
        if kind == "follows_more" and len(sides) > 2:
            continue
        for direction, sign, source in product(directions, (1, -1), ("partner", "self")):
            order = -1 if kind == "adapts" and sign < 0 else 1  # it names the higher group first
            yield {
                "kind": kind,
                "direction": direction,
                "term": "uptake",
                "source": source,
                "column": command.column,
                "limit": LIMIT,
                **dict(zip(("group", "versus"), groups[::order], strict=False)),
                **{"estimate": sign * order, "lower": nan, "upper": nan},
            }
