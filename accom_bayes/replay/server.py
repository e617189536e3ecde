"""One call to an OpenAI-compatible server, and what became of it.

The client library retries rate limits, server errors, lost connections and time-outs, and obeys
`Retry-After`. A reply that comes is never asked for again, whatever it holds: to redraw refusals
or long replies would change the distribution of the draws.
"""

import os
import threading
from collections import Counter
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from accom_bayes.errors import InputError, NotInstalled

KEY = "OPENAI_API_KEY"
WHOLE, CUT_OFF, REFUSED, EMPTY, FAILED = "whole", "cut off", "refused", "empty", "failed"
RESUMES = "The same command resumes from here."
_RETRIES = 5
_SHORTEST_SECRET = 12  # characters. A shorter key, as local servers take, may be an ordinary word.
_HOPELESS = {
    401: f"it refused the key, which is read from {KEY}",
    403: f"it does not let the key in {KEY} use that model",
    404: "it has no such model or path. Check --llm, and whether --url should end in /v1",
}


@dataclass(frozen=True)
class Answer:
    """`text` is the reply, or for a call that `FAILED`, why. Tokens are as the server counts."""

    outcome: str
    text: str = ""
    tokens_sent: int = 0
    tokens_written: int = 0


class Hopeless(InputError):
    """No further call can succeed."""


def checked_address(url: str) -> str:
    """The host and port, which is all that is ever shown of an address."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except (ValueError, AttributeError):
        valid = False
    if not valid or not url.isprintable():
        raise InputError("--url must be the server's whole address, as in http://localhost:8000/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(f"--url takes no password, ? or #. The key is read from {KEY}.")
    return parts.netloc


class Server:
    def __init__(self, url: str, llm: str, timeout: float) -> None:
        try:
            import openai
        except ImportError:
            raise NotInstalled(
                "A replay needs the `openai` client: in a checkout, pip install '.[replay]'"
            ) from None
        self.host, self._llm, self._key = checked_address(url), llm, os.getenv(KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY} holds characters that no key has. Set it again.")
        self._events: Counter[int | None] = Counter()  # responses by status; None counts requests
        self._lock = threading.Lock()
        # A redirect would take the text to another address, and so would a proxy of plain HTTP.
        transport = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=urlsplit(url).scheme == "https",
            event_hooks={
                "request": [lambda _: self._count(None)],
                "response": [lambda response: self._count(response.status_code)],
            },
        )
        self._client = openai.OpenAI(
            base_url=url,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=_RETRIES,
            http_client=transport,
        )

    def close(self) -> None:
        self._client.close()

    @property
    def setbacks(self) -> dict[str, int]:
        """Attempts that came to nothing, by cause."""
        by_status = {status: count for status, count in self._events.items() if status}
        return {
            "rate limits": by_status.get(429, 0),
            "server errors": sum(count for status, count in by_status.items() if status >= 500),
            "time-outs and lost connections": self._events[None] - sum(by_status.values()),
        }

    def ask(self, messages: list[Any], settings: dict[str, Any]) -> Answer:
        import openai

        try:
            completion = self._client.chat.completions.create(
                model=self._llm, messages=messages, extra_body=settings
            )
            return self._answer(completion)
        except openai.APIStatusError as error:
            status, hopeless = error.status_code, _HOPELESS.get(error.status_code)
            if 300 <= status < 400:
                hopeless = "it redirects to another address. If you trust that, give it as --url"
            elif error.code == "insufficient_quota":
                hopeless = "the account's quota is used up"
            why = f"status {status}, {self._without_key(str(error.body), 1)[:300]!r}"
        except openai.APITimeoutError:
            return Answer(FAILED, "no reply in time (see --timeout)")
        except openai.APIConnectionError:
            reached = any(status for status in list(self._events))
            why = "the connection was lost"
            hopeless = None if reached else "it cannot be reached. Check --url, and that it runs"
        except (AttributeError, LookupError, TypeError, ValueError):
            return Answer(FAILED, "its answer is not a chat completion")
        # Out here, so that the error does not carry the library's, which has the request's headers.
        if hopeless:
            raise Hopeless(f"Stopped calling {self.host}: {hopeless}. {RESUMES}")
        return Answer(FAILED, why)

    def _answer(self, completion: Any) -> Answer:
        choice, usage = completion.choices[0], completion.usage
        refusal = choice.message.refusal
        # A refusal is what the user would have read, so it is a reply like any other.
        text = self._without_key(choice.message.content or refusal or "", _SHORTEST_SECRET)
        if refusal or choice.finish_reason == "content_filter":
            outcome = REFUSED
        elif not text.strip():
            outcome = EMPTY
        else:
            outcome = CUT_OFF if choice.finish_reason == "length" else WHOLE
        tokens = (getattr(usage, name, 0) or 0 for name in ("prompt_tokens", "completion_tokens"))
        return Answer(outcome, text, *map(int, tokens))

    def _without_key(self, text: str, shortest: int) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= shortest else text

    def _count(self, status: int | None) -> None:
        with self._lock:
            self._events[status] += 1
