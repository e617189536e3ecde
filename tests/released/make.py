"""Save traces, tables and a plan with an earlier release, beside what that release reported.

    python tests/released/make.py COMMIT

extracts the commit with `git archive` and, running that code, fills the folder of its version.
The files stand for users' files: add a folder for each release, and never make one again.

Each fit is sampled until it converges, and then keeps the first tenth of each chain, so
that its file is small. What the release reported is read from the saved file.
"""

import contextlib
import io
import json
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
KEPT_SHARE = 0.1
FORMULA = "gap ~ 0 + direction:site + direction:turn_c + (0 + direction | conversation)"

# By name: the input, and the options of `accom fit` or `accom similarities`.
FITS = {
    "default": ["chats.csv"],
    "paper": ["chats.csv", "--model", "paper"],
    "covariate": ["chats.csv", "--formula", FORMULA],
}
TABLES = {
    "default.parquet": ["chats.csv"],
    "default.csv": ["chats.csv"],
    "measures.parquet": ["chats.csv", "--measure", "cosine,lsm"],
    "paper.parquet": ["chats.csv", "--baseline", "paper"],
}
FITS_SINCE_0_2 = {
    "people": ["people.csv"],
    "local": ["pair.csv"],
    "predictive": ["chats.csv", "--turns", "1-3"],
}
TABLES_SINCE_0_2 = {
    "within.parquet": ["chats.csv", "--within", "site"],
    "within.csv.gz": ["chats.csv", "--within", "site"],
}


def run_release(commit: str) -> None:
    """Run this script again, in an empty folder, with the commit's package on the path."""
    with tempfile.TemporaryDirectory() as code, tempfile.TemporaryDirectory() as work:
        archive = subprocess.check_output(["git", "archive", commit], cwd=HERE.parents[1])
        subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
        environment = os.environ | {"PYTHONPATH": code}
        subprocess.run([sys.executable, HERE / "make.py"], cwd=work, env=environment, check=True)


def accom(*arguments: str) -> dict:
    """Run a command of the release, for its JSON."""
    from accom_bayes.cli import main

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        code = main([*arguments, "--json"])
    assert code == 0, arguments
    return json.loads(printed.getvalue())


def records(table) -> list[dict]:
    return json.loads(table.to_json(orient="records", double_precision=15))


def write_json(path: Path, content: dict) -> None:
    """One line for each key."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def simulate_inputs(first_release: bool) -> None:
    import pandas as pd

    import accom_bayes as ab

    chats = ab.simulate("both-adapt", 28, turns=8, words=20, seed=1)
    number = pd.factorize(chats["conversation"])[0]
    chats["site"] = [("north", "south")[n % 2] for n in number]
    # One conversation is cut to a single exchange, so that something is left out.
    is_cut = (number == 0) & (chats.groupby("conversation").cumcount() > 1)
    chats[~is_cut].to_csv("chats.csv", index=False)
    if first_release:
        return
    chats["user_id"] = [f"user-{n // 2}" for n in number]
    chats.to_csv("people.csv", index=False)
    ab.simulate("both-adapt", 1, turns=120, words=20, seed=1).to_csv("pair.csv", index=False)


def save_fit(name: str, arguments: list[str], folder: Path, first_release: bool) -> None:
    import accom_bayes as ab

    accom("fit", *arguments, "--seed", "1", "--chains", "2", "-o", f"whole_{name}.nc")
    fit = ab.load(f"whole_{name}.nc")
    uptakes = [fit.uptake] if first_release else fit.scores.values()
    for part in filter(None, [fit, *uptakes]):
        kept = int(KEPT_SHARE * part.idata["posterior"].sizes["draw"])
        part.idata = part.idata.isel(draw=slice(kept))
    extras = {"predictive": True, "log_likelihood": True} if name == "predictive" else {}
    fit.save(path := f"{name}.nc", **extras)
    (folder / f"{path}.xz").write_bytes(lzma.compress(Path(path).read_bytes()))

    fit = ab.load(path)
    reported = {
        "summary": accom("summary", path),
        "coefficients": records(fit.coefficients()),
        "log_likelihood": fit.log_likelihood()["log_likelihood"]
        .to_dataset()
        .to_dataarray()
        .mean(["variable", "chain", "draw"])
        .values.tolist(),
    }
    if name == "covariate":
        reported["by_site"] = records(fit.summary(by="site"))
    write_json(folder / f"{path}.json", reported)


def save_table(name: str, arguments: list[str], folder: Path, first_release: bool) -> None:
    from accom_bayes.pairs import load_table

    keep = [] if first_release else ["--keep", "site"]  # 0.1.0 kept every column
    accom("similarities", *arguments, *keep, "--seed", "1", "-o", name)
    shutil.copy(name, folder)
    table = load_table(name)
    numbers = table.select_dtypes("number")
    fitted = accom("fit", name, "--measure", "cosine", "--seed", "1")
    reported = {
        "rows": len(table),
        "columns": list(table),
        "sums": numbers.sum().to_dict(),
        "values": {c: table[c].value_counts().to_dict() for c in table if c not in numbers},
        "record": table.attrs["accom"],
        "fit": {key: fitted[key] for key in ("estimates", "pairs", "conversations", "left_out")},
    }
    write_json(folder / f"{name}.json", reported)


def save_plan(folder: Path) -> None:
    options = ["--turns", "1-5", "--within", "site", "--seed", "3", "--chains", "2"]
    accom("report", "chats.csv", *options, "--sections", "estimates", "-o", "study")
    shutil.copy("study/plan.json", folder)
    shutil.copy("chats.csv", folder)
    fitted = accom("summary", "study/traces/fit.nc")
    kept = ("estimates", "pairs", "conversations", "left_out", "seed", "plan")
    write_json(folder / "plan_result.json", {key: fitted[key] for key in kept})


def save_all() -> None:
    from accom_bayes import __version__

    (folder := HERE / __version__).mkdir()
    first_release = __version__ == "0.1.0"
    simulate_inputs(first_release)
    for name, arguments in (FITS if first_release else FITS | FITS_SINCE_0_2).items():
        save_fit(name, arguments, folder, first_release)
    for name, arguments in (TABLES if first_release else TABLES | TABLES_SINCE_0_2).items():
        save_table(name, arguments, folder, first_release)
    if not first_release:
        save_plan(folder)


if __name__ == "__main__":
    if sys.argv[1:]:
        run_release(sys.argv[1])
    else:
        save_all()
