"""Which of two equivalent forms a turn chooses."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from accom_bayes.corpus.files import on_disk
from accom_bayes.errors import InputError
from accom_bayes.features import shards
from accom_bayes.features.counting import private_job, uncopied
from accom_bayes.features.function_words import FunctionWords
from accom_bayes.features.languages import FOLDER
from accom_bayes.features.lexicon import Lexicon
from accom_bayes.features.lexicon_languages import covered_by
from accom_bayes.features.protocol import Arrays, Links
from accom_bayes.features.reader import Reader
from accom_bayes.output import PathLike


def read_forms(path: PathLike) -> Lexicon:
    """From lines such as `kid, kids | child, children`, a category for each form, in order."""
    file = on_disk(Path(path).expanduser())
    terms: dict[str, list[str]] = {}
    for number, line in enumerate(replace(file, conversations=False).lines(), 1):
        if not (line := line.partition("#")[0].strip().lower()):
            continue
        sides = [[t.strip() for t in side.split(",") if t.strip()] for side in line.split("|")]
        if len(sides) != 2 or not all(sides):
            raise InputError(f"{file.name}, line {number}: write two forms, as in: kid | child")
        for side in sides:
            if twice := set(side).intersection(t for each in terms.values() for t in each):
                raise InputError(f"{file.name}, line {number}: {min(twice)!r} is listed twice.")
            terms[side[0]] = side
    return Lexicon(terms, Path(file.name).stem)


def form_choices(reader: Reader, own_forms: Lexicon | None = None) -> tuple[np.ndarray, list[str]]:
    """The form that each turn uses first and last in each set of two forms, and the sets' names.

    The array is (turn, 2, set): 1 or 2 for the set's first or second form, and 0 for neither.
    Each language has its own sets, unless the user gives `own_forms`. Copied runs do not count.
    """
    covered = covered_by(own_forms, reader.languages.commonest) if own_forms else None
    choices = [np.zeros((len(reader.partner), 2, 0), np.int8)]
    names: list[str] = []
    for code, rows in reader.rows.items():
        file = FOLDER / code / "forms.txt"
        has_forms = (not covered or code in covered) if own_forms else file.is_file()
        if not has_forms or code in reader.without_dictionary:
            continue
        counter = FunctionWords(own_forms or read_forms(file), language=code)
        job = private_job("Finding forms", _choices, counter)
        choices.append(np.zeros((len(reader.partner), 2, len(counter.names) // 2), np.int8))
        choices[-1][rows] = shards.joined(reader.run(job, rows))["choices"]
        names += map(" / ".join, zip(counter.names[::2], counter.names[1::2], strict=True))
    return np.concatenate(choices, axis=-1), names


def _choices(counter: FunctionWords, texts: pl.Series, links: Links) -> Arrays:
    """`form_choices` for one shard. Categories 2i and 2i + 1 are the two forms of set i."""
    (words, kept), matcher = uncopied(counter, texts, links), counter.matcher
    vocabulary, sets = matcher.vocabulary(words), len(counter.names) // 2
    terms = matcher.match(words, vocabulary.codes(words) * kept, vocabulary)
    at = np.flatnonzero(terms >= 0)
    form_set, form = np.divmod(matcher.categories.argmax(axis=1)[terms[at]], 2)
    choices = np.zeros((len(texts), 2, sets), np.int8)
    text_and_set = words.text[at] * sets + form_set
    for end, order in enumerate((np.arange(len(at)), np.arange(len(at))[::-1])):
        chosen = order[np.unique(text_and_set[order], return_index=True)[1]]
        choices[words.text[at[chosen]], end, form_set[chosen]] = form[chosen] + 1
    return {"choices": choices}
