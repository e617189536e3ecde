"""Each call that follows a default fit, as a multiple of that fit's time in the same process.

    python benchmarks/workflow.py data/wildchat.jsonl.gz

Times are the least CPU seconds of three runs, so compiling and importing are not counted.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import accom_bayes as ab
from accom_bayes.pairs import pair_rows


def seconds(call: Callable[[], object]) -> float:
    runs = []
    for _ in range(3):
        start = time.process_time()
        call()
        runs.append(time.process_time() - start)
        plt.close("all")
    return min(runs)


def calls(fit: ab.Fit, rows: pd.DataFrame, folder: Path) -> dict[str, Callable[[], object]]:
    first, second = rows["conversation"].unique()[:2]
    save = partial(fit.save, folder / "fit.nc", overwrite=True)
    return {
        "summary by turn": lambda: fit.summary(by="turn"),
        "contrast of directions": lambda: fit.contrast("model", "user"),
        "contrast of two conversations": lambda: fit.contrast(first, second, by="conversation"),
        "plot_effects": lambda: fit.plot_effects("turn"),
        "predict 100 rows": lambda: fit.predict(rows.head(100)).table,
        "predict every row": lambda: fit.predict(rows).table,
        "hypothesis": lambda: fit.hypothesis("beta1[model] > 2 * beta1[user]"),
        "group_effects": lambda: fit.group_effects("conversation"),
        "conversations": fit.conversations,
        "ppc": fit.ppc,
        "sensitivity": fit.sensitivity,
        "compare_models": lambda: ab.compare_models({"one": fit, "other": fit}),
        "save": save,
        "save, complete": partial(save, complete=True),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    corpus = ab.read(parser.parse_args().corpus)
    table, categories = ab.similarities(corpus), ab.similarities(corpus, measure="categories")
    fit, unit = ab.Model(table).fit(seed=1), seconds(lambda: ab.Model(table).fit(seed=1))
    print(f"the fit: {unit:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        rows = pair_rows(table)[["conversation", "direction", "turn"]]
        timed = calls(fit, rows, Path(folder))
        timed["one model of the categories"] = lambda: ab.by_category(categories, seed=1)
        for name, call in timed.items():
            print(f"{name}: {seconds(call) / unit:.2f}", flush=True)


if __name__ == "__main__":
    main()
