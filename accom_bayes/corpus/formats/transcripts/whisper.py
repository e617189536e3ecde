"""The JSON of WhisperX and its kin: timed segments, each with a speaker."""

from collections.abc import Iterable, Iterator

from accom_bayes.corpus.context import Context, Piece
from accom_bayes.corpus.files import File
from accom_bayes.corpus.formats.records import Record, expecting, text_of
from accom_bayes.corpus.formats.transcripts.conversation import one_conversation


def wrote(record: dict) -> bool:
    segments = record.get("segments")
    first = segments[0] if isinstance(segments, list) and segments else None
    return isinstance(first, dict) and {"start", "text"} <= first.keys()


def batches(records: Iterable[Record], file: File, context: Context) -> Iterator[Piece]:
    with expecting("WhisperX", file):
        for number, (line, record) in enumerate(records):
            segments = record["segments"]
            rows = [
                (line, text_of(each.get("speaker")), text_of(each["text"])) for each in segments
            ]
            name = f"{file.stem}:{number + 1}" if number else file.stem
            facts = [{"conversation": name, "language": text_of(record.get("language"))}]
            yield from one_conversation(rows, "whisper", file, context, facts=facts * len(rows))
