"""How libraries and products spell a message, and which of its parts no one said."""

import re
from typing import Any

# The type of a part or of an item, or in Gemini's and Bedrock's logs the key of a part.
TOOL = re.compile(
    r"(?i)(\w+_)?(tool[_-]?(use|result|call(_response)?)|call|call_output)|item_reference|mcp_\w+"
    r"|function_?(call|response)|executable_?code|code_?execution_?result"
)
REASONING = re.compile(r"(?i)(redacted_)?(reasoning(_?content)?|think(ing)?|thought)")
MARKS = {"reasoning", "reasoning_content", "thinking", "channel"}  # fields that may tell of it
ATTACHED = {"attachments", "files", "images"}
_NOT_TEXT = re.compile(r"(?i)image|file|document|video|inline_?data")
_LANGCHAIN = {
    "human": "user",
    "ai": "assistant",
    "system": "system",
    "tool": "tool",
    "function": "tool",
}
_WHO = {"role", "speaker", "sender", "author", "from"}


def standard(item: dict) -> dict:
    """LangChain's and LibreChat's messages as `role` and `content`. Others are as they were."""
    if "isCreatedByUser" in item:
        role = "user" if item["isCreatedByUser"] else "assistant"
        return {"role": role, "content": item.get("content") or item.get("text")}
    kind, fields = item.get("type"), item
    if kind == "constructor" and isinstance(item.get("kwargs"), dict):
        named = re.search(r"(\w+?)Message", str(item.get("id")))
        kind, fields = named and named[1].lower(), item["kwargs"]
    elif isinstance(item.get("data"), dict):
        fields = item["data"]
    if isinstance(kind, str) and kind in _LANGCHAIN and not item.keys() & _WHO:
        return {"role": _LANGCHAIN[kind], **{k: v for k, v in fields.items() if k != "type"}}
    return fields if kind == "chat" and "role" in fields else item


def kinds_of_parts(content: Any) -> list[str]:
    parts = [part for part in content if isinstance(part, dict)] if type(content) is list else []
    return [str(part.get("type") or key) for part in parts for key in part if part[key]]


def reasons(item: dict, content: Any) -> bool:
    """Whether a message holds reasoning: in a field, in a part, or on a channel of its own."""
    if item.get("reasoning") or item.get("reasoning_content") or item.get("thinking"):
        return True
    if type(content) is not list:
        return item.get("channel") == "analysis" and _is_from_model(item)
    thought = any(isinstance(part, dict) and part.get("thought") for part in content)
    return thought or any(map(REASONING.fullmatch, kinds_of_parts(content))) or reasons(item, None)


def has_attachment(item: dict, content: Any) -> bool:
    """Whether an image or a file came with a message. Neither is read."""
    beside = any(item.get(key) for key in ATTACHED)
    return beside or any(map(_NOT_TEXT.search, kinds_of_parts(content)))


def is_aside(item: dict) -> bool:
    """In the Harmony format, a model also writes to itself and to tools."""
    to_tool = item.get("channel") == "commentary" and item.get("recipient") not in (None, "all")
    return (item.get("channel") == "analysis" or to_tool) and _is_from_model(item)


def _is_from_model(item: dict) -> bool:
    author = item.get("author")
    return (author if isinstance(author, dict) else item).get("role") == "assistant"
