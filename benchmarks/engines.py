"""Time the collapsed engine beside stock Bambi with nutpie, on the same model and data.

    python benchmarks/engines.py [peer] [further] [scale] [irregular]

Each measurement is a process of its own that starts from a saved table of simulated pairs.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from statistics import median
from time import perf_counter, process_time

PAPER_SIZE, LARGE = 1319, 100_000
IRREGULAR = (
    "gap ~ 0 + direction + direction:turn_c + direction:log(focal_tokens) "
    "+ (0 + direction + direction:turn_c | conversation)"
)


def write_table(path, conversations, keep=1.0):
    import numpy as np

    import accom_bayes as ab
    from accom_bayes.simulation.counts import simulate_turns
    from accom_bayes.simulation.worlds import WORLDS

    table = ab.similarities(simulate_turns(WORLDS["both-adapt"], conversations, seed=1))
    kept = np.random.default_rng(1).random(table["pair"].max() + 1) < keep
    table[kept[table["pair"]]].to_parquet(path)
    if conversations == PAPER_SIZE:
        model = ab.Model(table, correlated=False)
        model.rows.frame.to_parquet(f"{path}.rows")
        Path(f"{path}.json").write_text(json.dumps([model.spec.formulas, model.spec.priors]))
    return {}


def collapsed(path, **options):
    """`sampling` includes the search for the mode, warm-up, and the convergence checks."""
    import arviz_stats.base  # noqa: F401
    import nutpie  # noqa: F401
    import pandas as pd

    from accom_bayes.bayes import Model

    table = pd.read_parquet(path)
    start, used = perf_counter(), process_time()
    model = Model(table, **options)
    density = model.backend.density
    built = perf_counter()
    density(density.start)  # compiles the kernel, or loads it
    compiled = perf_counter()
    fit = model.fit(seed=1, uptake=False)
    return {
        "building": built - start,
        "sampling": perf_counter() - compiled,
        "fit cpu": process_time() - used,
        "ess": fit.diagnostics.min_ess_bulk,
        "rhat": fit.diagnostics.max_rhat,
    }


def stock_bambi(path):
    """Two chains on two cores, its quickest setting here. `sampling` leaves out compilation."""
    import arviz as az
    import bambi
    import pandas as pd

    warnings.simplefilter("ignore", FutureWarning)

    def prior(dist, **arguments):
        nested = {k: prior(**v) if isinstance(v, dict) else v for k, v in arguments.items()}
        return bambi.Prior(dist, **nested)

    formulas, given = json.loads(Path(f"{path}.json").read_text())
    priors = {name: prior(**value) for name, value in given.items()}
    priors["sigma"] = {"direction": priors.pop("sigma_direction")}
    model = bambi.Model(bambi.Formula(*formulas), pd.read_parquet(f"{path}.rows"), priors=priors)
    trace = model.fit(
        inference_method="nutpie", chains=2, cores=2, random_seed=1, progressbar=False, quiet=True
    )
    names = [f"{name}_sigma" if "|" in name else name for name in given]
    summary = az.summary(trace, var_names=names, kind="diagnostics", round_to="none")
    return {
        "sampling": trace["posterior"].attrs["sampling_time"],
        "ess": summary["ess_bulk"].min(),
        "rhat": summary["r_hat"].max(),
    }


def further_fits():
    """Seconds from table to `Fit` for each category and two windows, after one first fit."""
    import accom_bayes as ab
    from accom_bayes.simulation.counts import simulate_turns
    from accom_bayes.simulation.worlds import WORLDS

    turns = simulate_turns(WORLDS["both-adapt"], PAPER_SIZE, seed=1)
    ab.Model(ab.similarities(turns)).fit(seed=1)
    options = [{"measure": name} for name in turns.features.names]
    timings = {"alone": [], "with uptake": []}
    for chosen in [*options, {"turns": "1-5"}, {"turns": "4-10"}]:
        table = ab.similarities(turns, **chosen)
        for name, seconds in timings.items():
            start, used = perf_counter(), process_time()
            ab.Model(table).fit(seed=1, uptake=name != "alone")
            seconds.append((perf_counter() - start, process_time() - used))
    return timings


def in_new_process(function, *arguments, cache=None, **keywords):
    """Call one of the functions above in a new process, and add that process's time and memory."""
    call = json.dumps([function.__name__, arguments, keywords])
    caches = {"NUMBA_CACHE_DIR": cache, "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
    start = perf_counter()
    printed = subprocess.check_output(
        [sys.executable, __file__, "--call", call], env=os.environ | (caches if cache else {})
    )
    return json.loads(printed.splitlines()[-1]) | {"process": perf_counter() - start}


def show(label, run):
    building = f"building {run['building']:.2f} s, " if "building" in run else ""
    print(
        f"{label:30} process {run['process']:.1f} s (CPU {run['cpu']:.1f}), {building}"
        f"sampling {run['sampling']:.2f} s, "
        f"least bulk ESS {run['ess']:.0f}, R-hat {run['rhat']:.3f}, {run['gb']:.2f} GB",
        flush=True,
    )
    return run


def table(folder, conversations, keep=1.0):
    path = f"{folder}/{conversations}-{keep}.parquet"
    if not Path(path).exists():
        in_new_process(write_table, path, conversations, keep)
    return path


def peer(folder):
    path = table(folder, PAPER_SIZE)
    for state in ("empty", "warm"):
        theirs = show(
            f"Bambi, {state} caches", in_new_process(stock_bambi, path, cache=f"{folder}/bambi")
        )
        for name, correlated in {"same model": False, "correlated": True}.items():
            ours = in_new_process(
                collapsed, path, correlated=correlated, cache=f"{folder}/{correlated}"
            )
            show(f"collapsed, {name}", ours)
            rate = ours["ess"] / ours["sampling"] / (theirs["ess"] / theirs["sampling"])
            share = ours["process"] / theirs["process"]
            print(
                f"  {rate:.0f} times the ESS a second (target 100), {share:.2f} of the time (0.5)"
            )


def further(_):
    timings = in_new_process(further_fits)
    for name in ("alone", "with uptake"):
        clock, cpu = zip(*timings[name], strict=True)
        print(
            f"Further fits, {name}: median {median(clock):.2f} s (CPU {median(cpu):.2f}), "
            f"most {max(clock):.2f} s (CPU {max(cpu):.2f}); target 2"
        )


def scale(folder):
    small, large = (
        show(f"{n:,} conversations", in_new_process(collapsed, table(folder, n)))
        for n in (PAPER_SIZE, LARGE)
    )
    fitting = [run["building"] + run["sampling"] for run in (small, large)]
    print(
        f"  {large['process'] / small['process']:.2f} times the process, "
        f"{fitting[1] / fitting[0]:.2f} times from table to fit (target 3, under 2 GB)"
    )


def irregular(folder):
    for n in (250, 1000, 4000):
        run = in_new_process(collapsed, table(folder, n, keep=0.7), formula=IRREGULAR)
        show(f"{n:,} irregular conversations", run)
        print(f"  {run['fit cpu'] / n * 1000:.1f} ms of CPU a conversation, from table to fit")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--call"]:
        name, arguments, keywords = json.loads(sys.argv[2])
        result = globals()[name](*arguments, **keywords)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        gb = peak / (1e9 if sys.platform == "darwin" else 1e6)
        print(json.dumps(result | {"gb": gb, "cpu": process_time()}))
    else:
        parts = {part.__name__: part for part in (peer, further, scale, irregular)}
        with tempfile.TemporaryDirectory() as scratch:
            for name in sys.argv[1:] or parts:
                parts[name](scratch)
