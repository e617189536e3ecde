"""Function-word extraction against plain Python token loops, on the same text in one run.

python benchmarks/extraction.py CONVERSATIONS [--lexicon FILE]
"""

import argparse
import re
import time
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from accom_bayes.corpus import read
from accom_bayes.features import FunctionWords, Lexicon, extract

NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|(?:https?://|www\.)\S+", re.DOTALL)
BARE_WORD = re.compile(r"\w+(?:'\w+)*")
WORD = re.compile(r"[^\W_](?:\.[^\W_](?![^\W_]))+|[^\W_]+(?:['_-][^\W_]+)*")


def loop(texts: list[str], lexicon: Lexicon, same_rules: bool) -> np.ndarray:
    """One regular expression and one dictionary look-up a word. It knows no wildcards."""
    columns = defaultdict(list)
    for column, terms in enumerate(lexicon.terms.values()):
        for term in terms:
            columns[term].append(column)
    rows = []
    for text in texts:
        if same_rules:
            words = WORD.findall(NOT_PROSE.sub(" ", text.lower()).replace("’", "'"))
        else:
            words = BARE_WORD.findall(text.lower())
        row = [0] * len(lexicon.categories)
        for word in words:
            for column in columns.get(word, ()):
                row[column] += 1
        rows.append(row)
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input")
    parser.add_argument("--lexicon")
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()
    corpus = read(args.input, language="en")
    texts, counter = corpus.texts().to_list(), FunctionWords(args.lexicon)
    runs: dict[str, Callable[[], np.ndarray]] = {
        "extract": lambda: extract(corpus, counter, cache=False).values,
        "loop, same rules": lambda: loop(texts, counter.lexicon, same_rules=True),
        "loop, words only": lambda: loop(texts, counter.lexicon, same_rules=False),
    }
    seconds, results = defaultdict(list), {}
    for _ in range(args.repeats):
        for name, run in runs.items():
            wall, cpu = time.perf_counter(), time.process_time()
            results[name] = run()
            seconds[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    print(f"{len(texts):,} turns, {corpus.sizes.sum() / 1e6:.1f} MB; medians of {args.repeats}")
    ours = np.median(seconds["extract"], axis=0)
    for name in runs:
        wall, cpu = np.median(seconds[name], axis=0)
        same = (results[name] == results["extract"]).all(axis=1).mean()
        print(
            f"{name:<17} wall {wall:.3f} s ({wall / ours[0]:.1f}x)  "
            f"CPU {cpu:.3f} s ({cpu / ours[1]:.1f}x)  same counts in {same:.2%} of turns"
        )


if __name__ == "__main__":
    main()
