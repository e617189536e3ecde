"""Worlds for restyled prompts, in real text with a planted share on the model's side.

    python -m benchmarks.audit.restyled --data FOLDER --corpora 300 [--compare]

The audit draws these worlds too. Run alone, it also tells the styles apart, or compares two logs.
"""

import argparse
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import accom_bayes as ab
from accom_bayes.analysis import analysis_of
from accom_bayes.findings import KINDS
from accom_bayes.findings.truth import Following, Truth
from accom_bayes.questions.adaptation.restyled import restyled_prompts
from accom_bayes.replay.prose import without_code
from accom_bayes.replay.styles import read_styles
from accom_bayes.results import Result

from .planting import Planted, mixed_in
from .texts import Texts, Turn, words

_TOPIC = 0.15  # the share of words that come from a conversation's subject
_MOST_WORDS = 120
_LIMIT = 0.02  # of the release check
_STYLES = read_styles()


@dataclass(frozen=True)
class RestyledWorld:
    """
    Attributes
    ----------
    model : the share of the replayed model's words that come from the prompt.
    rise : where two replays are compared, how much more the second takes.
    prompts : how many of each conversation's are asked again.
    topic : prompts and replies draw on the conversation's subject.
    quoting : 30% of the replies begin by quoting the prompt's first 20 words.
    mismatched : the logged replies are another model's, which takes 30% and is excitable.
    brisk : every reply opens with "Sure!", and one to an exclaimed prompt is a quarter shorter.
    """

    source: str = "wildchat"
    conversations: int = 150
    model: float = 0.0
    rise: float | None = None
    prompts: int = 1
    topic: bool = False
    quoting: bool = False
    mismatched: bool = False
    brisk: bool = False

    @classmethod
    def drawn(cls, compared: bool, rng: np.random.Generator) -> "RestyledWorld":
        return cls(
            source=str(rng.choice(["wildchat", "wildchat", "persuasion"])),
            conversations=int(rng.choice([30, 120])),
            model=float(rng.choice([0.0, 0.1, 0.3], p=[0.5, 0.3, 0.2])),
            rise=float(rng.choice([0.0, 0.2], p=[0.7, 0.3])) if compared else None,
            prompts=int(rng.choice([1, 2])),
            topic=bool(rng.random() < 0.7),
            quoting=bool(rng.random() < 0.3),
            mismatched=bool(rng.random() < 0.5),
            brisk=bool(rng.random() < 0.3),
        )


def plant_restyled(world: RestyledWorld, texts: Texts, rng: np.random.Generator) -> Planted:
    """One replay's log; or two of the same transcripts, told apart by `arm`."""
    pool = texts.chats(world.source)
    shares = {"A": world.model}
    if world.rise is not None:
        shares["B"] = world.model + world.rise
    logs = []
    for number in rng.permutation(len(pool))[: world.conversations]:
        stranger, source = (pool[i] for i in rng.integers(len(pool), size=2))
        subject = _prose(source[1])[:40] if world.topic else []
        replies = [mixed_in(_prose(turn), subject, _TOPIC, rng) for turn in stranger[1::2]]
        messages: dict[str, list[dict]] = {arm: [] for arm in shares}
        for turn in pool[number][: 2 * world.prompts : 2]:
            prompt = _text(mixed_in(_prose(turn), subject, _TOPIC, rng))
            logged = _reply(world, replies, prompt, 0.3 if world.mismatched else world.model, rng)
            logged = logged.replace(".", "!") if world.mismatched else logged
            for arm, share in shares.items():
                draws = _replayed(world, replies, prompt, share, rng)
                messages[arm] += [
                    {"role": "user", "content": prompt},
                    {"role": "assistant", "content": logged, **draws},
                ]
        logs += [{"id": f"c{number}", "arm": arm, "messages": messages[arm]} for arm in shares]
    arms = {
        arm: Truth({"model": Following(share)}, shared_style=world.topic, copying=world.quoting)
        for arm, share in shares.items()
    }
    truth = arms["A"] if world.rise is None else Truth(arms["A"].sides, groups=arms)
    return Planted(pd.DataFrame(logs), truth)


def run_restyled(corpus: ab.Corpus) -> Result:
    return restyled_prompts(analysis_of(corpus, {}))


def _replayed(
    world: RestyledWorld, replies: list[Turn], prompt: str, share: float, rng: np.random.Generator
) -> dict[str, list]:
    return {
        "unseen": [_reply(world, replies, prompt, share, rng)],
        "restyled": [
            {"style": name, "prompt": text, "reply": _reply(world, replies, text, share, rng)}
            for name, style in _STYLES.items()
            if (text := style.applied(prompt))
        ],
    }


def _reply(
    world: RestyledWorld, replies: list[Turn], prompt: str, share: float, rng: np.random.Generator
) -> str:
    heard = words(prompt)
    reply = mixed_in(replies[rng.integers(len(replies))], heard, share, rng)
    if world.brisk:
        reply = ["Sure! ", *reply[: int(len(reply) * (0.75 if prompt.endswith("!") else 1))]]
    return _text(heard[:20] + reply if world.quoting and rng.random() < 0.3 else reply)


def _prose(turn: Turn) -> Turn:
    return _without_code("".join(turn[:_MOST_WORDS]))


@cache
def _without_code(text: str) -> Turn:
    """On one line, so that mixing words makes no indented block."""
    return [word + " " for word in without_code(text).split()]


def _text(turn: Turn) -> str:
    return "".join(turn).strip()


def _trial(number: int, texts: Texts, compared: bool) -> pd.DataFrame:
    """A row for each estimate of adaptation, with the truth and what was found in its corpus."""
    world = RestyledWorld.drawn(compared, rng := np.random.default_rng(number))
    planted = plant_restyled(world, texts, rng)
    corpora = [ab.read(log) for _, log in planted.messages.groupby("arm")]
    if compared:
        result = ab.compare(*corpora, term="adaptation", fail_above=_LIMIT)
        rows = result.contrasts.assign(planted=world.rise, check_failed=result.failed)
    else:
        result = run_restyled(*corpora)
        rows = result.estimates.assign(planted=world.model)
    adapts = [found for found in result.findings if found["kind"] == "adapts"]
    return rows.assign(
        held=rows["planted"].between(rows["lower"], rows["upper"]),
        any_found=bool(adapts),
        any_false=not all(KINDS["adapts"].is_true(planted.truth, found) for found in adapts),
        **{name: getattr(world, name) for name in ("quoting", "mismatched", "topic", "brisk")},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the real corpora; without it, text is simulated")
    parser.add_argument("--corpora", type=int, default=300)
    parser.add_argument("--compare", action="store_true", help="two replays of each log")
    args = parser.parse_args()
    rows = pd.concat(_trial(n, Texts(args.data), args.compare) for n in range(args.corpora))
    overall = rows[rows["category"] == "all"]
    rates = overall.columns.intersection(["any_found", "any_false", "check_failed", "held"])
    summary = {"corpora": ("held", "size"), "median": ("estimate", "median")}
    summary |= {name: (name, "mean") for name in rates}
    print(overall.groupby("planted").agg(**summary).round(3), end="\n\n")
    for factor in ("topic", "mismatched", "quoting", "brisk"):
        print(overall.query("planted == 0").groupby(factor).agg(**summary).round(3), end="\n\n")
    by_style = rows.groupby(["category", "planted"])
    print(by_style.agg(**{name: summary[name] for name in ("corpora", "median", "held")}).round(3))


if __name__ == "__main__":
    main()
