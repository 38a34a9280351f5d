"""Break a run in many ways. After each, the last release must be whole, and the next good run must give
the tables of an undisturbed one.

    python -m benchmarks.fault_sweep [files] [disks] [kills] [--only PATTERN]

Runs are forked from a process that has already imported the libraries, so that kills land on real work.
The full disk is a tmpfs in a mount namespace of the run's own, which needs root.
"""

import argparse
import re
import socket
import sys
import tempfile
import time
import zipfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.fault_rig import Fault, Nights, Trap
from flows.prefect_api import use_prefect_api

KILLS = 20


def cut_mid_row(nights: Nights, root: Path, held: ExitStack) -> None:
    nights.write(root, "north.csv", [*nights.north[:-1], nights.north[-1][:150]])
    (root / "inbox/enem/south.csv").unlink()


def cut_at_a_line_end(nights: Nights, root: Path, held: ExitStack) -> None:
    nights.write(root, "north.csv", nights.north[:600])


def still_being_copied(nights: Nights, root: Path, held: ExitStack) -> None:
    held.enter_context(nights.write(root, "north.csv", nights.north[:-100]).open("ab"))
    (root / "inbox/enem/south.csv").unlink()


def renamed_and_doubled(nights: Nights, root: Path, held: ExitStack) -> None:
    (root / "inbox/enem/south.csv").rename(root / "inbox/enem/south (1).csv")
    nights.write(root, "south.csv", nights.south)
    items = next((root / "inbox/enem").glob("ITENS*"))
    items.rename(items.with_name("ITENS renamed.csv"))


def overlap_and_agree(nights: Nights, root: Path, held: ExitStack) -> None:
    nights.write(root, "south.csv", nights.south + nights.north[:50])


def overlap_and_disagree(nights: Nights, root: Path, held: ExitStack) -> None:
    nights.write(root, "south.csv", nights.south + _with_ids_of(nights.north[:50], nights.south))


def repeat_rows(nights: Nights, root: Path, held: ExitStack) -> None:
    nights.write(root, "south.csv", nights.south + nights.south[:20])


def repeat_ids(nights: Nights, root: Path, held: ExitStack) -> None:
    nights.write(root, "south.csv", nights.south + _with_ids_of(nights.south[:200], nights.north))


def corrupt_zip(nights: Nights, root: Path, held: ExitStack) -> None:
    rows, zipped = root / "inbox/enem/north.csv", root / "inbox/enem/north.zip"
    with zipfile.ZipFile(zipped, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(rows, rows.name)
    content = bytearray(zipped.read_bytes())
    content[len(content) * 3 // 4] ^= 0xFF
    zipped.write_bytes(content)
    rows.unlink()
    (root / "inbox/enem/south.csv").unlink()


def silence_mlflow(nights: Nights, root: Path, held: ExitStack) -> None:
    deaf = held.enter_context(socket.socket())
    deaf.bind(("127.0.0.1", 0))
    address = f"http://127.0.0.1:{deaf.getsockname()[1]}"
    (root / "trilha.toml").write_text(f'[registry]\ntracking_uri = "{address}"\n')


def _with_ids_of(owners: list[bytes], others: list[bytes]) -> list[bytes]:
    pairs = zip(owners, others, strict=False)
    return [owner[: owner.index(b";")] + other[other.index(b";") :] for owner, other in pairs]


FILE_FAULTS = (
    Fault("file cut mid-row", "refused", "north.csv", cut_mid_row),
    Fault("file cut at a line end", "refused", "--accept-shrink", cut_at_a_line_end),
    Fault("file still being copied", "refused", "still being written", still_being_copied),
    Fault("file renamed, file doubled", "harmless", "", renamed_and_doubled),
    Fault("extracts overlap and agree", "harmless", "", overlap_and_agree),
    Fault("extracts overlap and disagree", "refused", "south.csv", overlap_and_disagree),
    Fault("duplicate rows", "harmless", "", repeat_rows),
    Fault("duplicate student ids", "refused", "south.csv", repeat_ids),
    Fault("corrupt zip", "refused", "north.zip", corrupt_zip),
    Fault("MLflow unreachable", "refused", "did not answer", silence_mlflow),
)


def full_disks(moves: int) -> list[Fault]:
    points = (1, moves // 4, moves // 2, moves * 3 // 4, moves - 10)
    return [
        Fault(f"disk full at move {n} of {moves}", "refused", "disk", trap=Trap("fill", n)) for n in points
    ]


def kills(moves: int, count: int) -> list[Fault]:
    """Spread evenly over the run. Two in three come a moment after their move, amid what follows it."""
    traps = [Trap("kill", moves * (n + 1) // (count + 1), delay=n % 3 * 0.01) for n in range(count)]
    return [
        *(Fault(f"SIGKILL at move {trap.move} of {moves}", "killed", trap=trap) for trap in traps),
        Fault("SIGKILL just before the switch", "killed", trap=Trap("kill", name="current")),
    ]


def harms(nights: Nights, fault: Fault) -> bool:
    started, harm = time.perf_counter(), False
    try:
        verdict = f"ok      {fault.name}: {nights.survive(fault)}"
    except AssertionError as error:
        verdict, harm = f"BROKEN  {fault.name}: {error}", True
    print(f"{time.perf_counter() - started:4.0f} s  {verdict}", flush=True)
    return harm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["files", "disks", "kills"], help="files, disks or kills")
    parser.add_argument("--only", default="", help="a pattern for the faults' names")
    options = parser.parse_args()
    use_prefect_api()
    results = []
    for part in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            nights = Nights(Path(folder), other_pipelines_on=2 if part == "kills" else None)
            moves = nights.undisturbed[2]
            faults = {"files": FILE_FAULTS, "disks": full_disks(moves), "kills": kills(moves, KILLS)}[part]
            results += [harms(nights, fault) for fault in faults if re.search(options.only, fault.name)]
    print(f"{sum(results)} of {len(results)} faults did harm.")
    sys.exit(any(results))


if __name__ == "__main__":
    main()
