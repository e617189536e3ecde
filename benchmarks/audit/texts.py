"""The text that worlds are made of: real conversations, or simulated ones for the tests."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import accom_bayes as ab
from accom_bayes.features.language import Languages
from accom_bayes.features.tokens import prose

# Words keep their punctuation and the space after them, so that formatting survives.
type Turn = list[str]
type Chat = list[Turn]  # two speakers' turns, alternating

_MOST_TURNS = 24
_REAL = {
    "wildchat": ("wildchat.jsonl.gz", {}),
    "switchboard": ("switchboard.tar.gz", {}),
    "persuasion": ("persuasion.csv.gz", {"conversation": "B2", "role": "B4", "text": "Unit"}),
    "interviews": (
        "annomi.csv.gz",
        {"conversation": "transcript_id", "role": "interlocutor", "text": "utterance_text"},
    ),
}


@dataclass(frozen=True)
class Texts:
    """`data` is the folder of real corpora. Without it, simulated chats stand in for each."""

    data: Path | None = None

    def chats(self, source: str, language: str = "en") -> list[Chat]:
        """In `wildchat` the opener writes short turns and the other long ones."""
        if self.data is None:
            return _simulated(source)
        return _real(self.data, source)[language]


def words(text: str) -> Turn:
    return re.findall(r"\S+\s+", text + " ")


@cache
def _real(data: Path, source: str) -> dict[str, list[Chat]]:
    file, columns = _REAL[source]
    return _by_language(ab.read(data / file, columns=columns))


@cache
def _simulated(source: str) -> list[Chat]:
    """Speakers with styles of their own that wander, so that one writer's text has a topic."""
    from accom_bayes.simulation.worlds import World

    world = World(wander=0.4, longer=5 if source == "wildchat" else 1)
    made = ab.simulate(world, 300, turns=12, words=40, seed=list(_REAL).index(source))
    return _by_language(ab.read(made))["en"]


def _by_language(corpus: ab.Corpus) -> dict[str, list[Chat]]:
    """Each conversation's first turns, without code and links."""
    texts = prose(corpus.texts(corpus.turns.index.to_numpy())).to_list()
    codes, found = Languages.of(corpus).codes, {}
    for number, rows in corpus.turns.groupby("conversation").indices.items():
        chat = [words(texts[row] or "") for row in rows[:_MOST_TURNS]]
        if len(chat) >= 14:
            found.setdefault(codes[number], []).append(chat)
    return found
