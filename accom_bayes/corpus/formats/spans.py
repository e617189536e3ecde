"""Traces, in which calls to a model lie among other steps: OpenTelemetry, LangSmith, Langfuse."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from accom_bayes.corpus import limits
from accom_bayes.corpus.context import Context
from accom_bayes.corpus.formats.records import Record, parsed
from accom_bayes.corpus.formats.table import Table
from accom_bayes.errors import InputError

PARENTS = ("parent_run_id", "parentObservationId", "parent_id", "parentSpanId")
_MODEL_CALLS = ("llm", "generation", "chat", "generate_content", "text_completion")
_LOOK_AHEAD = 200  # records


def in_envelope(record: dict) -> list | None:
    """The spans in a record of OTLP's JSON."""
    if not isinstance(resources := record.get("resourceSpans"), list):
        return None
    scopes = [scope for each in resources for scope in _objects(each, "scopeSpans")]
    return [span for scope in scopes for span in _objects(scope, "spans")]


def _objects(holder: Any, key: str) -> list[dict]:
    listed = holder.get(key) if isinstance(holder, dict) else None
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def is_span(row: dict) -> bool:
    keys = row.keys()
    if "attributes" in keys and keys & {"spanId", "span_id", "context"}:
        return bool(keys & {"startTimeUnixNano", "start_time", "traceId", "trace_id"})
    return (
        {"run_type", "inputs"} <= keys
        or {"traceId", "type", "input"} <= keys
        or "gen_ai.input.messages" in keys
    )


def model_calls(records: Iterable[Record], about: Table, context: Context) -> Iterator[Record]:
    """A trace's other steps repeat what its calls said. With none, its outermost step is read."""
    rows = ((line, _lifted(row, line, about)) for line, row in records)
    first = list(islice(rows, _LOOK_AHEAD))
    has_calls = any(_kind(row) in _MODEL_CALLS for _, row in first)
    for line, row in chain(first, rows):
        kind, inner = _kind(row), any(parsed(row.get(key)) for key in PARENTS)
        if kind is None or kind in _MODEL_CALLS or not (has_calls or inner):
            yield line, row
        else:
            context.left_out["steps of a trace that are not calls to a model"] += 1


def _kind(row: dict) -> str | None:
    kind = row.get("run_type") or (row.get("type") if "traceId" in row else None)
    return str(kind).lower() if kind else None


def _lifted(row: Any, line: int, about: Table) -> dict:
    """A span's attributes as the fields of a call."""
    if not isinstance(row, dict):
        raise InputError(f"{about.name}, {about.unit} {line}: expected a call. Fix or remove it.")
    if "run_type" in row:  # LangSmith's session is the project; its threads are in the metadata
        return {key: value for key, value in row.items() if key != "session_id"}
    if "attributes" not in row or not is_span(row):
        return row
    listed = parsed(row["attributes"])
    attributes = listed if isinstance(listed, dict) else _pairs(_objects(row, "attributes"))
    kind = attributes.get("gen_ai.operation.name") or attributes.get("openinference.span.kind")
    if not kind and not any(key.startswith("gen_ai.") for key in attributes):
        kind = "span"
    kept = {key: row.get(key) for key in ("start_time", *PARENTS)}
    if nanoseconds := _any_value({"intValue": row.get("startTimeUnixNano")}):
        kept["start_time"] = nanoseconds
    return _nested(attributes) | kept | {"run_type": kind}


def _pairs(pairs: list[dict]) -> dict:
    return {str(pair.get("key")): _any_value(pair.get("value")) for pair in pairs}


def _any_value(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict) or not value:
        return None
    kind, inner = next(iter(value.items()))
    if kind == "arrayValue":
        return [_any_value(each) for each in _objects(inner, "values")]
    if kind == "kvlistValue":
        return _pairs(_objects(inner, "values"))
    return (
        int(inner)
        if kind == "intValue" and str(inner).isdecimal() and len(str(inner)) < 20
        else inner
    )


def _nested(attributes: dict) -> dict:
    """`gen_ai.prompt.0.role` as objects, and as a list where the keys are numbers."""
    root: dict = {}
    for name, value in attributes.items():
        *path, last = name.split(".", limits.JSON_DEPTH)
        node = root
        for key in path:
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        node.setdefault(last, value)
    return {key: _with_lists(value) for key, value in root.items()}


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in node.items()}
