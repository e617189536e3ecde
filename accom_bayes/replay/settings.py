"""The system prompt and the sampling settings with which a reply was drawn."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from accom_bayes.errors import InputError

SYSTEM_PROMPT = "system_prompt"
LIMITS = ("max_tokens", "max_completion_tokens")
_WHOLE = (*LIMITS, "top_k")
_PENALTIES = ("frequency_penalty", "presence_penalty", "repetition_penalty")
_NUMBERS = ("temperature", "top_p", "min_p", *_PENALTIES, *_WHOLE)
_TEXTS = (SYSTEM_PROMPT, "reasoning_effort", "stop")
_OTHER_NAMES = {"max_new_tokens": "max_tokens", "max_output_tokens": "max_tokens"}
_OTHER_NAMES |= {"system_message": SYSTEM_PROMPT, "system_instruction": SYSTEM_PROMPT}
# Readers flatten a message's {"settings": {"top_p": 1}} to `settings_top_p`.
_WRAPPER = re.compile(r"^(settings|params|parameters|(generation_)?config)_")
_NOT_SETTINGS = {
    "seed": "every draw would be the same",
    "n": "some servers ignore it, so each draw is a call of its own (see --repeats)",
    "model": "that is --llm",
    "messages": "they come from the log",
    "stream": "replies are read whole",
}


def logged_settings(facts: Mapping[str, Any]) -> dict[str, Any]:
    """Those among a conversation's or a message's fields. A logged `seed` is never one."""
    settings: dict[str, Any] = {}
    for field, value in facts.items():
        name = _WRAPPER.sub("", field.lower())
        name = _OTHER_NAMES.get(name, name)
        if name == "system" and " " in str(value):  # one word is a label, as for a study's arm
            name = SYSTEM_PROMPT
        if name in _TEXTS and isinstance(value, str):
            settings[name] = value
        elif name in _NUMBERS:
            try:
                settings[name] = int(float(value)) if name in _WHOLE else float(value)
            except (TypeError, ValueError, OverflowError):
                raise InputError(
                    f"The log's `{field}` is a model's setting, so it must be a number, and not "
                    f"{str(value)[:30]!r}. Correct or rename it."
                ) from None
    return settings


def given_settings(settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """The user's own, which may be any that the server knows. None withholds a logged one."""
    given = dict(settings or {})
    for name in given.keys() & _NOT_SETTINGS.keys():
        raise InputError(f"--set cannot give `{name}`: {_NOT_SETTINGS[name]}.")
    with suppress(TypeError, ValueError):
        return json.loads(json.dumps(given, allow_nan=False))
    raise InputError("--set takes finite numbers, texts, and lists or tables of them.")
