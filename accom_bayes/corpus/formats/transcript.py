"""Plain transcripts of `Speaker: text` lines, and what all one-conversation files share."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from accom_bayes.corpus.context import Batch, Context
from accom_bayes.corpus.files import File, NotConversations
from accom_bayes.corpus.formats import table
from accom_bayes.corpus.roles import chat_labels

# A name of up to four words, perhaps after a time. The space after the colon rules out URLs.
_STAMP = r"[\[(]?\d{1,2}:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[AaPp][Mm])?[\])]?"
LABELLED = re.compile(
    rf"(?:{_STAMP}\s+(?:- )?)?\**(\w[\w.'’#-]*(?:,? [\w.'’#()/-]+){{0,3}}?)"
    rf"(?: {_STAMP})?\** ?:\**(?:\s+|$)(.*)"
)


def read(file: File, context: Context) -> Iterator[Batch]:
    lines = [(n, line.strip()) for n, line in enumerate(file.lines(), 1) if line.strip()]
    labels = [LABELLED.fullmatch(line) for _, line in lines]
    speakers = _speakers([label[1] for label in labels if label])
    said: list[tuple[int, str, list[str]]] = []
    above = doubtful = 0
    for (number, line), label in zip(lines, labels, strict=True):
        if label and label[1] in speakers:
            said.append((number, label[1], [label[2]]))
        elif said:
            doubtful += bool(label)
            said[-1][2].append(line)
        else:
            above += 1
    if not said:
        raise NotConversations(
            f"{file.name}: no lines like 'Speaker: text', and no header that names a speaker and "
            "a text column. Name the columns with --column, or the format with --format."
        )
    context.left_out["lines before the first speaker"] += above
    if doubtful:
        context.note(
            "In transcripts, a label such as 'Note:' was read as part of the message before it if "
            "it starts only one line, or is neither side of a chat with an AI."
        )
    rows = [(number, speaker, "\n".join(text)) for number, speaker, text in said]
    yield from one_conversation(rows, "transcript", file, context)


def _speakers(labels: list[str]) -> set[str]:
    """Labels that recur, or are a recurring one misspelt. In a very short exchange, all of them."""

    def bare(label: str) -> str:
        return label.casefold().strip(".")

    counts = Counter(map(bare, labels))
    # An AI's answers are full of headings, such as "Example:", which recur as well.
    recurring = chat_labels(set(counts)) or {label for label in counts if counts[label] > 1}
    return {label for label in labels if len(recurring) < 2 or bare(label) in recurring}


def one_conversation(
    rows: Iterable[tuple],
    format: str,
    file: File,
    context: Context,
    individuals: bool | None = None,
    facts: Sequence[dict[str, str | None]] = (),
) -> Iterator[Batch]:
    """Rows of line, speaker, text and perhaps role, as a table that `--column` can refer to."""
    listed = list(rows)
    if not listed:
        raise NotConversations(f"{file.name} holds no speech.")
    names = [table.LINE, "speaker", "text", "role"][: len(listed[0])]
    schema = {name: pl.Int64 if name == table.LINE else pl.String for name in names}
    frame = pl.DataFrame(listed, schema, orient="row").with_columns(conversation=pl.lit(file.stem))
    for name in dict.fromkeys(name for each in facts for name in each):
        frame = frame.with_columns(pl.Series(name, [each.get(name) for each in facts], pl.String))
    about = table.Table(format, file.name, file.stem, "line", untyped=True, individuals=individuals)
    named = {m: chosen for m, chosen in context.named.items() if set(chosen) <= set(names)}
    return table.batches([frame], about, replace(context, named=named))
