"""One numbered trial: draw a world and a command, run it, and judge what it prints."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

import accom_bayes as ab

from .commands import COMMANDS, FIT, Command
from .judging import candidates, judged
from .planting import Planted, plant
from .texts import Texts
from .worlds import World

_POWER_EVERY = 10  # trials, one side alone takes 10% in as many conversations as there are


def trial(number: int, texts: Texts, commands: Sequence[str] = ()) -> list[dict]:
    """A record for each command that was run. By default the command is drawn too."""
    rng = np.random.default_rng(number)
    world = World.drawn(rng)
    weights = np.array(
        [1.0 if commands else COMMANDS[name].weight for name in commands or COMMANDS]
    )
    name = str(rng.choice(list(commands or COMMANDS), p=weights / weights.sum()))
    if number % _POWER_EVERY == 0 and not commands:
        world, name = world.with_one_follower(rng), "outcome of length"
    draw = COMMANDS[name].world
    used = draw(rng) if draw else world.as_used_by(name)
    return audited(used, name, texts, rng, number)


def audited(
    world: Any, name: str, texts: Texts, rng: np.random.Generator, number: int
) -> list[dict]:
    command = COMMANDS[name]
    planted = command.plant(world, texts, rng)
    corpus = ab.read(planted.messages)
    runs = {"fit": FIT, name: command} if command.plant is plant else {name: command}
    known = {"number": number, "world": asdict(world), "size": len(corpus.conversations)}
    return [known | {"command": each} | _run(run, corpus, planted) for each, run in runs.items()]


def _run(command: Command, corpus: ab.Corpus, planted: Planted) -> dict:
    start = time.process_time()
    try:
        result = command.run(corpus)
    except ab.AccomError as reason:
        return {"declined": str(reason), "rows": []}
    if unknown := {finding["kind"] for finding in result.findings} - set(command.kinds):
        raise AssertionError(f"The audit does not expect this command to print {unknown}.")
    for name, table in result.tables.items():
        if {"estimate", "lower", "upper"} <= set(table):
            outside = (table["estimate"] < table["lower"]) | (table["estimate"] > table["upper"])
            assert not outside.any(), f"An estimate in `{name}` lies outside its own interval."
    rows = judged(result.findings, [*candidates(command, planted.truth)], planted.truth)
    ranges = [
        {name: found[name] for name in ("least", "most", "lower", "upper")}
        | asdict(planted.truth.sides[found["direction"]])
        for found in result.findings
        if found["kind"] == "following_range"
    ]
    seconds = round(time.process_time() - start, 1)
    return {"rows": rows, "ranges": ranges, "shares": _shares(result, planted), "seconds": seconds}


def _shares(result: Any, planted: Planted) -> list[dict]:
    """Each side's overall share by a design, beside the planted one."""
    if "design" not in (table := result.tables.get("estimates", ())):
        return []
    overall = table.query("term == 'adaptation' and category == 'all'")
    return [
        row | {"planted": planted.truth.sides[row["direction"]].last_turn}
        for row in overall[["design", "direction", "estimate", "lower", "upper"]].to_dict("records")
    ]
