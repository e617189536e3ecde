"""Compare `accom coordination` with ConvoKit on one ConvoKit folder: pair scores, then speed.

    python benchmarks/coordination_convokit.py FOLDER --convokit-python PYTHON [--posterior]

PYTHON is the interpreter of an environment that has ConvoKit. It runs this same file, and hands
back which of its markers each utterance has, never the words. Times leave out imports.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

THRESHOLD = 10


def as_convokit(folder: str, out: str) -> None:
    from convokit import Corpus
    from convokit.coordination import Coordination
    from convokit.coordination.coordinationScore import CoordinationWordCategories as names

    start = time.perf_counter()
    corpus, coordination = Corpus(filename=folder), Coordination()
    loading = time.perf_counter() - start
    coordination.fit(corpus)
    coordination.summarize(corpus)
    seconds = time.perf_counter() - start
    scores = coordination.pairwise_scores(
        corpus, corpus.speaking_pairs(), target_thresh=THRESHOLD, utterances_thresh=THRESHOLD
    )
    utterances = [
        (u.id, u.reply_to, u.speaker.id, [name in u.meta["liwc-categories"] for name in names])
        for u in corpus.iter_utterances()
    ]
    pairs = [(b.id, a.id, c, v) for (b, a), each in scores.items() for c, v in each.items()]
    Path(out).write_text(json.dumps([seconds, loading, names, utterances, pairs]))


def as_ours(folder: str, posterior: str, out: str) -> None:
    import sklearn.tree  # noqa: F401  (imports are not timed on either side)

    from accom_bayes import coordination
    from accom_bayes.corpus import read

    start, used = time.perf_counter(), time.process_time()
    corpus = read(folder)
    reading = time.perf_counter() - start
    coordination(corpus, posterior=posterior == "yes", cache=False)
    times = [time.perf_counter() - start, reading, time.process_time() - used]
    Path(out).write_text(json.dumps(times))


def child(python: str, *arguments: str) -> tuple[object, float, float]:
    """What a fresh process wrote, its seconds from start to end, and its peak memory in GB."""
    with tempfile.TemporaryDirectory() as scratch:
        out, start = Path(scratch, "out.json"), time.perf_counter()
        process = subprocess.Popen([python, __file__, *arguments, out], stdout=sys.stderr)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{arguments[0]} failed.")
        peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        return json.loads(out.read_text()), time.perf_counter() - start, peak


def compare(names: list[str], utterances: list, theirs: list) -> None:
    import pandas as pd

    from accom_bayes.coordination.exchanges import Exchanges, Messages
    from accom_bayes.coordination.published import Counts

    ids, links, speakers, present = zip(*utterances, strict=True)
    person, people = pd.factorize(pd.Series(speakers))
    parent = pd.Index(ids).get_indexer(list(links))
    present = np.array(present)
    unused = np.ones(len(ids)), np.zeros(present.shape)  # the published scores need no lengths
    exchanges = Exchanges.of(Messages(person, parent, *unused, present, names))
    scores, ends = Counts.of(exchanges, THRESHOLD).accommodation, exchanges.ends
    ours = {
        (people[ends[d, 1 - side]], people[ends[d, side]], names[c]): scores[d, side, c]
        for d, side, c in np.argwhere(~np.isnan(scores))
    }
    expected = {tuple(key): value for *key, value in theirs}
    if ours.keys() != expected.keys():
        sys.exit(f"{len(ours.keys() ^ expected.keys())} scores exist on one side only.")
    worst = max(abs(ours[key] - value) for key, value in expected.items())
    print(f"{len(ours):,} pair scores on both sides; the largest difference is {worst:g}.")
    if worst > 1e-12:
        sys.exit("The scores differ.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--convokit-python", required=True)
    parser.add_argument("--posterior", action="store_true", help="time the posteriors too")
    args = parser.parse_args()
    (peer, loading, *tables), _, _ = child(args.convokit_python, "as_convokit", args.folder)
    print(f"ConvoKit's load, fit and summarize: {peer:.1f} seconds, {loading:.1f} loading.")
    for posterior in ["no", "yes"][: 1 + args.posterior]:
        (seconds, reading, cpu), whole, peak = child(
            sys.executable, "as_ours", args.folder, posterior
        )
        print(
            f"Ours, {'with' if posterior == 'yes' else 'without'} posteriors: {seconds:.1f} "
            f"seconds ({cpu:.1f} of CPU), {reading:.1f} reading. "
            f"ConvoKit takes {peer / seconds:.1f} times as long, "
            f"or {(peer - loading) / (seconds - reading):.1f} times once both have loaded. "
            f"{whole:.1f} s for the whole process, {peak:.2f} GB at most."
        )
    compare(*tables)


if __name__ == "__main__":
    roles = {"as_convokit": as_convokit, "as_ours": as_ours}
    if sys.argv[1:] and sys.argv[1] in roles:
        roles[sys.argv[1]](*sys.argv[2:])
    else:
        main()
