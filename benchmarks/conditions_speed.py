"""The condition model's speed and memory, beside a plain scikit-learn pipeline; or whole nights.

python -m benchmarks.conditions_speed seven_labels.csv [--texts 1000 1000000] [--nights 10000 1000]

The texts are the corpus's own, repeated. Each scorer has one thread and a fresh process, and the two
run side by side. Both are given 10,000 texts at a time, and neither keeps its answers.
"""

import argparse
import csv
import multiprocessing
import os
import random
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

from benchmarks.timing import TRILHA, timed
from trilha.simulate.texts import write_rows

BATCH, STUDENT = 10_000, ("student_id", "text")


def corpus_rows(corpus: Path) -> list[list[str]]:
    with corpus.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))[1:]


def trilha(corpus: Path, root: Path) -> Callable[[list[str]], object]:
    from models.conditions.screener import Screener

    return Screener.load(next(root.glob("store/private/datasets/*/champion-*/model"))).screen


def scikit_learn(corpus: Path, root: Path) -> Callable[[list[str]], object]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    pipeline = make_pipeline(TfidfVectorizer(min_df=2), LogisticRegression(max_iter=200))
    return pipeline.fit(*zip(*corpus_rows(corpus), strict=True)).predict_proba


def measure(make: Callable[[Path, Path], Callable], corpus: Path, root: Path, count: int) -> str:
    score, texts = make(corpus, root), cycle(text for text, _ in corpus_rows(corpus))
    score([next(texts)])
    started = time.perf_counter()
    for done in range(0, count, BATCH):
        score(list(islice(texts, min(BATCH, count - done))))
    rate = count / (time.perf_counter() - started)
    # Unlike ru_maxrss, this does not inherit the parent's peak.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return f"{make.__name__:>12} {count:>9,} texts: {rate:>7,.0f} a second, {peak / 1024:,.0f} MB"


def night(root: Path, title: str) -> None:
    timing = timed(TRILHA, "run", "--workspace", root)
    steps = (line for line in timing.output.splitlines() if re.match(r" *[1-9][\d.]* s ", line))
    print(f"{timing} {title}", *steps, sep="\n", flush=True)


def nights(root: Path, corpus: Path, counts: list[int]) -> None:
    """Of texts of 40 words, no two alike. Then of one that has 3 MB and no space."""
    words, draw = " ".join(text for text, _ in corpus_rows(corpus)).split(), random.Random(0)
    write_rows(root / "inbox/texts/students/first.csv", STUDENT, [("first", "Hello")])
    night(root, "the first text")
    for count in counts:
        starts = (draw.randrange(len(words) - 40) for _ in range(count))
        texts = (
            (f"{count}-{at // 4}", " ".join(words[start : start + 40])) for at, start in enumerate(starts)
        )
        write_rows(root / f"inbox/texts/students/{count}.csv", STUDENT, texts)
        night(root, f"{count:,} new texts")
    night(root, "nothing new")
    write_rows(root / "inbox/texts/students/huge.csv", STUDENT, [("huge", "".join(words)[:3_000_000])])
    night(root, "3 MB without spaces")
    print(timed(TRILHA, "review", "explain", "huge", "--workspace", root), "review explain of it")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a CSV file of text and label")
    parser.add_argument("--texts", type=int, nargs="+", default=[1_000, 1_000_000])
    parser.add_argument(
        "--nights", type=int, nargs="+", help="time `trilha run` on so many new texts instead"
    )
    parser.add_argument("--setting", default="", help="a line of [conditions], as 'concern_model = false'")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_rows(root / "inbox/texts/labelled/corpus.csv", ("text", "label"), corpus_rows(options.corpus))
        (root / "trilha.toml").write_text(f'[conditions]\nmodel = "linear"\n{options.setting}\n')
        night(root, "training")
        if options.nights:
            nights(root, options.corpus, options.nights)
            return
        os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        for count in options.texts:
            with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
                jobs = [
                    pool.submit(measure, make, options.corpus, root, count) for make in (trilha, scikit_learn)
                ]
                print(*(job.result() for job in jobs), sep="\n", flush=True)


if __name__ == "__main__":
    main()
