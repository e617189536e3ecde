"""Each language's word list and tokeniser against a treebank, and false alarms between strangers.

python benchmarks/languages.py treebanks --data FOLDER
python benchmarks/languages.py placebos --data FOLDER
"""

import argparse
import gzip
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from audit.commands import EFFORT

import accom_bayes as ab
from accom_bayes.analysis import analysis_of
from accom_bayes.bayes.spec import load_spec, score_spec
from accom_bayes.features import FunctionWords
from accom_bayes.features.languages import language
from accom_bayes.inference.verdict import CLEAR
from accom_bayes.pairs import Turns
from accom_bayes.simulation.splice import splice

CLOSED = ("ADP", "AUX", "CCONJ", "DET", "PART", "PRON", "SCONJ")
OPEN_BY_DESIGN = ("connective", "hedge", "polite")  # mostly adverbs, verbs and prefixes
NEGATIVE = ("Polarity=Neg", "PronType=Neg")
CHATS = {"zh": "kdconv_zh.jsonl.gz", "ja": "persona_ja.csv.gz"}


def sentences(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    for block in gzip.decompress(path.read_bytes()).decode().strip().split("\n\n"):
        lines = block.splitlines()
        text = next(line.partition("= ")[2] for line in lines if line.startswith("# text ="))
        rows = [line.split("\t") for line in lines if line.split("\t")[0].isdigit()]
        yield text, [row for row in rows if any(map(str.isalnum, row[1]))]


def aimed_at(row: list[str], code: str) -> bool:
    """Adpositions, conjunctions, articles, personal and possessive pronouns, and negation."""
    kinds = ("PronType=Prs", "PronType=Art", "Poss=Yes", "Person=", "Polarity=Neg")
    if row[3] in ("ADP", "CCONJ", "SCONJ"):
        return True
    return (row[3] in ("PRON", "DET", "PART", "ADV") and any(k in row[5] for k in kinds)) or (
        code == "zh" and row[3] == "PART" and row[4] in ("DEC", "DEV", "UH")
    )


def treebank(path: Path) -> str:
    code, counts = path.name[:2], Counter[str]()
    counter, (texts, gold) = FunctionWords(language=code), zip(*sentences(path), strict=True)
    words, matcher = counter.words(pl.Series(texts)), counter.matcher
    vocabulary = matcher.vocabulary(words)
    terms = matcher.match(words, vocabulary.codes(words), vocabulary)
    closed = matcher.categories[:, ~np.isin(counter.names, OPEN_BY_DESIGN)].any(axis=1)
    spelt = words.strings(np.arange(len(terms))).str.strip_suffix("_formal").to_numpy()
    for start, end, rows in zip(words.edges, words.edges[1:], gold, strict=False):
        ours, found = spelt[start:end], terms[start:end]
        forms = pl.Series([row[1].lower().replace("’", "'") for row in rows], dtype=pl.String)
        forms = language(code).spaced(forms) if code == "ru" else forms  # its two spellings of e
        theirs = [(form.strip("'-"), row) for form, row in zip(forms, rows, strict=True)]
        if code == "en":  # by design, we keep "don't" whole
            ours, found = (part[["'" not in word for word in ours]] for part in (ours, found))
            glued = {
                n
                for i, row in enumerate(rows)
                if row[1].lower().lstrip("n")[:1] in "'’" and row[1] != "n"
                for n in (i - 1, i)
            }
            theirs = [each for i, each in enumerate(theirs) if i not in glued]
        listed, strict = Counter(ours[found >= 0]), Counter(ours[(found >= 0) & closed[found]])
        shut = Counter(f for f, r in theirs if r[3] in CLOSED or any(n in r[5] for n in NEGATIVE))
        wanted = Counter(form for form, row in theirs if aimed_at(row, code))
        every = Counter(form for form, _ in theirs)
        counts.update(
            right=(strict & shut).total(),
            claimed=strict.total(),
            found=(listed & wanted).total(),
            wanted=wanted.total(),
            any_found=(listed & shut).total(),
            shut=shut.total(),
            same=2 * (Counter(ours) & every).total(),
            words=len(ours) + every.total(),
        )
    ratios = (("right", "claimed"), ("found", "wanted"), ("any_found", "shut"), ("same", "words"))
    return (
        f"| {language(code).names[0]} | "
        + " | ".join(f"{counts[a] / counts[b]:.2f}" for a, b in ratios)
        + " |"
    )


@cache
def chats(name: str, data: Path) -> Turns:
    if name != "mixed":
        return analysis_of(ab.read(data / CHATS[name]), {}).turns
    # Partners who share nothing but their language, and a pipeline that is not told which.
    parts = []
    for file in (*CHATS.values(), "switchboard.tar.gz"):
        corpus = ab.read(data / file, sample=150)
        talk = corpus.turns.groupby("conversation").head(20)
        role = np.where(talk.groupby("conversation").cumcount() % 2, "assistant", "user")
        texts = corpus.texts(talk.index).to_list()
        parts.append(
            pd.DataFrame(
                {
                    "conversation": file + talk["conversation"].astype(str),
                    "role": role,
                    "text": texts,
                }
            )
        )
    return analysis_of(ab.read(pd.concat(parts)), {}).turns


def placebos(data: Path, corpora: int) -> str:
    found = []
    for number, name in product(range(corpora), (*CHATS, "mixed")):
        turns = splice(chats(name, data), rng := np.random.default_rng(number))
        chosen = rng.choice(np.unique(turns.conversation[turns.usable]), 100, replace=False)
        table = ab.similarities(
            replace(turns, usable=turns.usable & np.isin(turns.conversation, chosen))
        )
        for spec in (load_spec("paired"), score_spec("uptake"), score_spec("net_uptake")):
            fit = ab.Model(table, spec).fit(number, uptake=False, **EFFORT)
            found.append(fit.summary().assign(corpus=name))
    rows = pd.concat(found).assign(missed=lambda t: 100.0 * t["verdict"].isin(CLEAR))
    return rows.pivot_table("missed", "corpus", "term", margins=True).round(1).to_string()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("treebanks", "placebos"))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--corpora", type=int, default=100)
    args = parser.parse_args()
    if args.what == "placebos":
        return print(placebos(args.data, args.corpora))
    print("| language | precision | recall | recall of all closed classes | words agreed |")
    print("| --- | --- | --- | --- | --- |")
    for path in sorted((args.data / "treebanks").glob("*.conllu.gz")):
        print(treebank(path))


if __name__ == "__main__":
    main()
