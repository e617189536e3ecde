"""ALIGN and pydialign, in an environment of their own: see peers.py. JSON in, JSON out."""

import contextlib
import json
import sys
import time
from ast import literal_eval
from pathlib import Path
from tempfile import TemporaryDirectory


def align(folder: str, spell_check: bool) -> dict:
    import align
    from gensim.models import Word2Vec

    with TemporaryDirectory() as scratch:
        prepared, scored = (Path(scratch, name) for name in ("prepared", "scored"))
        prepared.mkdir(), scored.mkdir()
        start = time.perf_counter()
        turns = align.prepare_transcripts(f"{folder}/", f"{prepared}/", run_spell_check=spell_check)
        seconds = time.perf_counter() - start
        for name in ("token", "lemma", "tagged_token"):
            turns[name] = turns[name].map(lambda v: literal_eval(v) if isinstance(v, str) else v)
        # It needs word vectors. Tiny ones, made off the clock, keep their cost out of its time.
        vectors = Word2Vec(turns["lemma"], vector_size=2, min_count=1).wv
        vectors.save_word2vec_format(f"{scratch}/vectors", binary=True)
        start = time.perf_counter()
        pairs, _ = align.calculate_alignment(
            f"{prepared}/",
            f"{scored}/",
            f"{scratch}/align_concatenated_dataframe.txt",
            f"{scratch}/vectors",
        )
        seconds += time.perf_counter() - start
    tables = {"turns": turns, "pairs": pairs}
    return {"seconds": seconds} | {
        k: json.loads(t.to_json(orient="records")) for k, t in tables.items()
    }


def dialign(*conversations: list) -> list:
    """For each conversation of [speaker, words] turns: the offline measures, and the online one."""
    from pydialign import Speaker, build_lexicon
    from pydialign.metrics.offline import DialogueLexiconMeasures

    found = []
    for turns in conversations:
        names, words = zip(*turns, strict=True)
        side = dict(zip(dict.fromkeys(names), Speaker, strict=True))
        speakers = [side[name] for name in names]
        whole = DialogueLexiconMeasures(build_lexicon(words, speakers.__getitem__))
        so_far = (
            build_lexicon(words[:n], speakers.__getitem__, is_valid_sequence=lambda s: len(s) > 1)
            for n in range(1, len(turns) + 1)
        )
        found.append(
            {
                "repetition": {n: whole.expression_repetition_by(s) for n, s in side.items()},
                "share": {n: whole.initiated_expressions_by(s) for n, s in side.items()},
                "reused": [lexicon.turns[-1].exprs_token_size for lexicon in so_far],
            }
        )
    return found


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        result = {"align": align, "dialign": dialign}[sys.argv[1]](*json.load(sys.stdin))
    json.dump(result, sys.stdout)
