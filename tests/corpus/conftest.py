import json

import pytest


@pytest.fixture
def save(tmp_path):
    """Write text, bytes or JSON (a record a line for `.jsonl`) under a name, and give its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            records = content if name.endswith(".jsonl") else [content]
            content = "".join(json.dumps(record) + "\n" for record in records)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def said():
    """A corpus as a list of (direction, text)."""
    return lambda corpus: list(zip(corpus.turns["direction"], corpus.texts(), strict=True))
