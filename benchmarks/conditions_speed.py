"""Texts scored a second and peak memory, beside a plain scikit-learn pipeline; then whole nights.

python -m benchmarks.conditions_speed seven_labels.csv [--texts 1000 1000000] [--nights] [--flags 400000]

The texts are the corpus's own, repeated. Each scorer has one thread and a fresh process, and the two
run side by side. Both are given 10,000 texts at a time, and neither keeps its answers.
"""

import argparse
import csv
import multiprocessing
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

from trilha.simulate.texts import write_rows
from warehouse.store.queue import live_queue, raise_flags
from warehouse.store.workspace import Workspace

BATCH = 10_000
PROGRAM = str(Path(sys.executable).with_name("trilha"))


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
    command = [PROGRAM, "run", "--workspace", str(root)]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(output)
    print(f"{title}: {time.perf_counter() - started:.0f} s, {usage.ru_maxrss / 1024:,.0f} MB")
    print(
        *(line for line in output.splitlines() if re.match(r" *[1-9][\d.]* s ", line)), sep="\n", flush=True
    )


def queue(root: Path, count: int) -> None:
    """One flag a student, which is the slowest case; a tenth of them are abstentions."""
    place, draw = Workspace(root), random.Random(0)
    place.private.mkdir(parents=True)
    place.ledger.append("run_started", run_id="benchmark")
    flags = (
        {"roster": "default", "student_id": str(10**7 + at), "text_id": str(at), "text_key": f"{at:016x}"}
        | (
            {"risk": draw.random(), "predicted_label": "Suicidal"}
            if at % 10
            else {"risk": None, "abstain_reason": "empty"}
        )
        for at in range(count)
    )
    raise_flags(place.private_ledger, flags)
    live_queue(place.private_ledger)
    for command in (["status"], ["review", "list"], ["review", "close", str(10**7)]):
        started = sum(os.times()[2:4])
        subprocess.run([PROGRAM, *command, "--workspace", root], check=True, capture_output=True)
        print(f"trilha {' '.join(command)}: {sum(os.times()[2:4]) - started:.2f} s of processor time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path, help="a CSV file of text and label")
    parser.add_argument("--texts", type=int, nargs="+", default=[1_000, 1_000_000])
    parser.add_argument("--nights", action="store_true", help="time `trilha run` instead")
    parser.add_argument("--flags", type=int, help="time the commands that read a queue this long instead")
    options = parser.parse_args()
    rows = corpus_rows(options.corpus)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        if options.flags:
            queue(root, options.flags)
            return
        write_rows(root / "inbox/texts/labelled/corpus.csv", ("text", "label"), rows)
        (root / "trilha.toml").write_text('[conditions]\nmodel = "linear"\n')
        night(root, "training")
        for count in sorted(options.texts, reverse=options.nights):
            if options.nights:
                texts = ((f"{count}-{at // 4}", row[0]) for at, row in enumerate(islice(cycle(rows), count)))
                write_rows(root / f"inbox/texts/students/{count}.csv", ("student_id", "text"), texts)
                night(root, f"{count:,} new texts")
                continue
            os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
            with ProcessPoolExecutor(2, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
                jobs = [
                    pool.submit(measure, make, options.corpus, root, count) for make in (trilha, scikit_learn)
                ]
                print(*(job.result() for job in jobs), sep="\n", flush=True)
        if options.nights:
            night(root, "nothing new")


if __name__ == "__main__":
    main()
