"""What all files of one conversation share."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from accom_bayes.corpus.context import Context, Piece
from accom_bayes.corpus.files import File, NotConversations
from accom_bayes.corpus.formats import table

type Timed = tuple[float, int, str | None, str]  # start, line, speaker and text


def one_conversation(
    rows: Iterable[tuple],
    format: str,
    file: File,
    context: Context,
    individuals: bool | None = None,
    facts: Sequence[dict[str, str | None]] = (),
) -> Iterator[Piece]:
    """Rows of line, speaker, text and perhaps role, as a table that `--column` can refer to."""
    listed = list(rows)
    if not listed:
        raise NotConversations(f"{file.name} holds no speech.")
    if not any(row[1] for row in listed):
        raise NotConversations(
            f"{file.name}: nothing says who speaks. Export the transcript with speakers' names."
        )
    names = [table.LINE, "speaker", "text", "role"][: len(listed[0])]
    columns = table.by_column(names, listed) | {"conversation": [file.stem] * len(listed)}
    for name in dict.fromkeys(name for each in facts for name in each):
        columns[name] = [each.get(name) for each in facts]
    about = table.Table(format, file.name, file.stem, "line", untyped=True, individuals=individuals)
    named = {m: chosen for m, chosen in context.named.items() if set(chosen) <= set(names)}
    return table.pieces([columns], about, replace(context, named=named))


def in_time(rows: Iterable[Timed], format: str, file: File, context: Context) -> Iterator[Piece]:
    ordered = sorted(rows, key=lambda row: row[0])
    return one_conversation((row[1:] for row in ordered), format, file, context)


def seconds(time: str) -> float:
    """From 1:02:03.5, 02:03,5 or 3723.5."""
    parts = reversed(time.replace(",", ".").split(":"))
    return sum(float(part) * 60**power for power, part in enumerate(parts))
