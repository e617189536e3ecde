"""Which replies are asked for again, and the calls that this takes.

An unseen reply is of use only if it is exchangeable with the seen one: drawn by the same model,
from the same context, with the same settings, and with no one choosing among the draws. A last
reply is drawn too: whether a user answers may turn on the reply, so the rest would not balance.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from accom_bayes.errors import InputError
from accom_bayes.replay.log import MODEL, TOOL, USER, Conversation, Message
from accom_bayes.replay.prose import SHORTEST_PROMPT, TOO_SHORT, count_words, without_code
from accom_bayes.replay.settings import LIMITS, SYSTEM_PROMPT, logged_settings
from accom_bayes.replay.styles import Style

_BYTES_A_TOKEN = 4
_PROBES = 5  # replies that are drawn once more, to see whether the server samples at all
_INSTRUCTING = ("system", "developer")


@dataclass(frozen=True, eq=False)
class Reply:
    """A model's message, by its `place` in its conversation."""

    conversation: Conversation
    place: int

    @property
    def message(self) -> Message:
        return self.conversation.messages[self.place]

    @property
    def facts(self) -> dict[str, Any]:
        facts = self.conversation.facts | self.message.facts
        return facts | {"model": facts["call_model"]} if "call_model" in facts else facts

    @cached_property
    def settings(self) -> dict[str, Any]:
        return logged_settings(self.facts)


@dataclass(frozen=True, eq=False)
class Call:
    """One request, for one draw.

    Attributes
    ----------
    messages, settings : what is sent.
    repeat : tells apart the draws for one request.
    style, prompt : if the user's last turn was restyled, how, and what it became.
    probe : it only tests whether the server samples, and does not go into the log.
    """

    reply: Reply
    messages: list[dict[str, str]]
    settings: dict[str, Any]
    repeat: int
    style: str | None = None
    prompt: str | None = None
    probe: bool = False

    @cached_property
    def key(self) -> str:
        """The same in every run, and different for two conversations that begin alike."""
        whose = [self.reply.conversation.id, self.reply.place, self.style, self.repeat]
        return _digest([whose, self.messages, self.settings])

    @property
    def tokens(self) -> tuple[int, int]:
        """Roughly, those sent and those written: a reply is taken to be as long as the seen one."""
        sent = sum(len(message["content"].encode()) for message in self.messages)
        written = len(self.reply.message.text.encode()) // _BYTES_A_TOKEN
        limits = [self.settings[name] for name in LIMITS if type(self.settings.get(name)) is int]
        return sent // _BYTES_A_TOKEN + 4 * len(self.messages), min([written, *limits])


@dataclass
class Planner:
    """Without `styles`, it plans unseen replies. What it passes over is counted in `left_out`.

    `languages` has each conversation's code, and `settings` those that override the log's.
    """

    llm: str
    styles: Mapping[str, Style]
    languages: list[str]
    settings: dict[str, Any]
    repeats: int
    left_out: Counter[str] = field(default_factory=Counter)
    cautions: list[str] = field(default_factory=list)

    def calls(self, conversations: list[Conversation], most: int) -> list[Call]:
        """All the calls for as many replies as fit into `most`."""
        replies = [reply for each in conversations for reply in self._replies(each)]
        replies = _spread(replies if self.styles else self._by_this_model(replies))
        calls: list[Call] = []
        for number, reply in enumerate(replies):
            own, skipped = self._calls_for(reply, probed=number < _PROBES)
            if len(calls) + len(own) > most:
                if not calls:
                    raise InputError(f"The first reply takes {len(own)} calls: raise --max-calls.")
                self.left_out["replies beyond the cap, --max-calls"] = len(replies) - number
                break
            calls += own
            self.left_out.update(skipped)
        if not self.styles:
            self._check_settings(calls)
        return calls

    def _replies(self, conversation: Conversation) -> Iterator[Reply]:
        messages, parents = conversation.messages, conversation.parents
        sizes = Counter(message.turn for message in messages)
        siblings = Counter(p for p, m in zip(parents, messages, strict=True) if m.role == MODEL)
        # For each message, the last one before it that the user or the model said, and whether
        # anything up to there is lost: what a tool gave, or an attachment.
        heard: dict[int, int] = {-1: -1}
        lost: dict[int, bool] = {-1: False}
        for place, parent in enumerate(parents):
            spoken = parent >= 0 and messages[parent].role in (USER, MODEL)
            heard[place] = parent if spoken else heard.get(parent, -1)
            own = messages[place].role == TOOL or messages[place].facts.get("attachment") is True
            lost[place] = own or lost.get(parent, False)
        for place, message in enumerate(messages):
            if message.role != MODEL or message.turn is None:
                continue
            reply = Reply(conversation, place)
            prompt = messages[heard[place]] if heard[place] >= 0 else message
            unfit = {
                "replies that are one of several in their turn": sizes[message.turn] > 1,
                "replies that answer nothing that the user said": (
                    prompt.role != USER or prompt.turn is None or not prompt.text.strip()
                ),
            }
            unlike_seen = {
                "replies that are blank": not message.text.strip(),
                "replies that the user regenerated or chose": (
                    siblings[parents[place]] > 1 or reply.facts.get("regenerated") in (True, 1)
                ),
                "replies after a tool, an image or a file, which cannot be replayed": lost[place],
                "replies at temperature 0, of which every draw is the same": (
                    (reply.settings | self.settings).get("temperature") == 0
                ),
            }
            if not self.styles:
                unfit |= unlike_seen
            if reason := next((reason for reason, holds in unfit.items() if holds), None):
                self.left_out[reason] += 1
                continue
            by_another = str(reply.facts.get("model", self.llm)) != self.llm
            if self.styles and (by_another or any(unlike_seen.values())):
                message.draws["not_unseen"] = True
            yield reply

    def _by_this_model(self, replies: list[Reply]) -> list[Reply]:
        logged = sorted({str(reply.facts["model"]) for reply in replies if "model" in reply.facts})
        if self.llm in logged:
            own = [reply for reply in replies if str(reply.facts.get("model")) == self.llm]
            self.left_out["replies by other models"] = len(replies) - len(own)
            return own
        if len(logged) > 1:
            raise InputError(
                f"Unseen replies must come from the model that wrote the seen ones, and the log "
                f"has several: {', '.join(logged[:10])}. Choose one with --ai-model."
            )
        if logged:
            self.cautions.append(
                f"The log's model is {logged[0]}, and not {self.llm}. Unless those are one model, "
                "the unseen replies will fail the balance check."
            )
        return replies

    def _calls_for(self, reply: Reply, probed: bool) -> tuple[list[Call], list[str]]:
        """Its calls, and the reason for each that is not made."""
        context = [each for each in reply.conversation.context(reply.place) if each.role != TOOL]
        settings = {k: v for k, v in (reply.settings | self.settings).items() if v is not None}
        if SYSTEM_PROMPT in self.settings:
            context = [each for each in context if each.role not in _INSTRUCTING]
        system = settings.pop(SYSTEM_PROMPT, None)
        has_own = any(each.role in _INSTRUCTING for each in context)
        opening = [{"role": "system", "content": str(system)}] if system and not has_own else []
        sent = opening + [each.as_sent() for each in context]
        calls = [Call(reply, sent, settings, repeat) for repeat in range(self.repeats)]
        if not self.styles:
            return calls + [Call(reply, sent, settings, -1, probe=True)] * probed, []

        last = max(place for place, each in enumerate(context) if each.role == USER)
        earlier = [each.text for each in context[:last] if each.turn == context[last].turn]
        if count_words(without_code("\n".join([*earlier, context[last].text]))) < SHORTEST_PROMPT:
            return [], [TOO_SHORT]
        at, skipped = len(opening) + last, []
        for name, style in self.styles.items():
            suits = style.language in (None, self.languages[reply.conversation.number])
            if not suits or (text := style.applied(context[last].text)) is None:
                skipped.append(f"prompts to which `{name}` cannot apply")
                continue
            changed = [*sent[:at], sent[at] | {"content": text}, *sent[at + 1 :]]
            turn = "\n".join([*earlier, text])
            calls += [Call(reply, changed, settings, n, name, turn) for n in range(self.repeats)]
        return calls if len(skipped) < len(self.styles) else [], skipped

    def _check_settings(self, calls: list[Call]) -> None:
        overridden = {
            name
            for call in calls
            for name, value in self.settings.items()
            if call.reply.settings.get(name, value) != value
        }
        if overridden:
            self.cautions.append(
                f"--set changes the logged {', '.join(sorted(overridden))}, so the unseen replies "
                "are not drawn as the seen ones were."
            )
        if any("temperature" not in call.settings for call in calls):
            self.cautions.append(
                "Where no temperature is logged, the server's default is used. If the seen replies "
                "had other settings, or a system prompt that is not logged, give them with --set."
            )


def _spread(replies: list[Reply]) -> list[Reply]:
    """In a fixed, arbitrary order, with a reply of every conversation before a second of any.

    A cap then covers as many conversations as it can, a higher cap begins with the same calls, and
    two models are asked the same prompts.
    """
    shuffled = sorted(replies, key=lambda reply: _digest([reply.conversation.key, reply.place]))
    taken: Counter[int] = Counter()
    rank = {}
    for reply in shuffled:
        rank[reply] = taken[reply.conversation.number]
        taken[reply.conversation.number] += 1
    return sorted(shuffled, key=rank.__getitem__)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
