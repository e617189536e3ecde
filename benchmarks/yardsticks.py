"""Beta1 in standard deviations in the corpora of reports/, beside which a report sets its own.

python benchmarks/yardsticks.py --data FOLDER > accom_bayes/report/yardsticks.csv
"""

import argparse
from pathlib import Path

import pandas as pd

import accom_bayes as ab
from accom_bayes.analysis import analysis_of
from accom_bayes.report.build import QUICK_LEVELS

PERSUASION = {"conversation": "B2", "role": "B4", "text": "Unit"}
CORPORA = {
    "WildChat": ("wildchat.jsonl.gz", {}),
    "Switchboard": ("switchboard.tar.gz", {}),
    "Persuasion for Good": ("persuasion.csv.gz", PERSUASION),
    "Map Task": ("maptask.csv.gz", {}),
    "Tangrams": ("tangrams.csv.gz", {}),
    "AnnoMI": ("annomi.csv.gz", {}),
    "Supreme Court": ("supreme_court.tar.gz", {}),
}
ROLES = {"0": "persuader", "1": "persuadee"}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data, found = parser.parse_args().data, {}
    for name, (file, columns) in CORPORA.items():
        analysis = analysis_of(ab.read(data / file, columns=columns), {"seed": 1})
        rows = ab.by_measure(analysis.vary(uptake=False), measure=QUICK_LEVELS).estimates
        found[name] = rows[rows["term"] == "beta1"].set_index(["direction", "measure"])
    table = pd.concat(found, names=["corpus"])[["d", "d_lower", "d_upper"]]
    print(table.rename(ROLES, level="direction").round(3).to_csv(), end="")
