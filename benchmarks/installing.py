"""Install the last commit as a wheel and from git, and use each outside the checkout; then open the release
in DuckDB 1.

    python -m benchmarks.installing

It needs a package index, for the build backend and for DuckDB 1. The other dependencies are borrowed from the
running environment.
"""

import json
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from benchmarks.served_night import served_night
from trilha.simulate.school import write_class_test

CHECKOUT = Path(__file__).parents[1]
OLD_DUCKDBS = ("duckdb==1.2.0", "duckdb<2")
WHERE = "import flows, models, trilha; print(flows.__file__, models.__file__, trilha.__file__)"
READ_ALL = """
import duckdb, json, sys
found = {}
for name in ("warehouse", "restricted"):
    connection = duckdb.connect(f"{sys.argv[1]}/current/{name}.duckdb", read_only=True)
    for _, schema, table, columns, types, _ in connection.execute("SHOW ALL TABLES").fetchall():
        sums = [
            f'sum("{column}")' if kind in ("DOUBLE", "FLOAT") else f'sum(length("{column}"::VARCHAR))'
            for column, kind in zip(columns, types) if not kind.endswith("[]")
        ]
        [row] = connection.execute(f"SELECT count(*), {', '.join(sums)} FROM {schema}.{table}").fetchall()
        found[f"{schema}.{table}"] = [round(value or 0, 1) + 0.0 for value in row]
print(json.dumps([duckdb.__version__, found]))
"""


def call(*command: object, cwd: Path) -> str:
    return subprocess.check_output([str(part) for part in command], cwd=cwd, text=True)


def environment(folder: Path, requirement: object) -> Path:
    """A new virtual environment with this and none of its dependencies. Returns its `bin`."""
    call(sys.executable, "-m", "venv", folder, cwd=folder.parent)
    call(folder / "bin/pip", "install", "--quiet", "--no-deps", requirement, cwd=folder.parent)
    return folder / "bin"


def use(name: str, requirement: object, folder: Path) -> Path:
    """Run the demo, then a served night with one more test in the inbox. Returns the workspace."""
    programs, root, started = (
        environment(folder / name, requirement),
        folder / f"{name}-demo",
        time.monotonic(),
    )
    [packages] = (folder / name).glob("lib/*/site-packages")
    # A path named in a .pth has its own .pth files ignored, so the checkout stays out of sight.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    if not all(
        file.startswith(str(packages)) for file in call(programs / "python", "-c", WHERE, cwd=folder).split()
    ):
        sys.exit(f"{name}: the installed program imports the checkout.")
    call(programs / "trilha", "demo", "--students", 2000, "--workspace", root, cwd=folder)
    print(f"{name}: the demo ran in {time.monotonic() - started:.0f} s.", flush=True)
    write_class_test(root / "inbox/assessments/one-more", roster="another")
    seen = served_night(str(programs / "trilha"), root)
    has_report = "one-more" in (root / "current/reports/index.html").read_text()
    if (seen["state"], seen["pages"], seen["exit"], has_report) != ("COMPLETED", [200] * 3, 0, True):
        sys.exit(f"{name}: serve failed: {seen}")
    print(f"{name}: serve ran the nightly deployment. {seen['message']}", flush=True)
    return root


def open_in_old_duckdb(root: Path, folder: Path) -> None:
    _, expected = json.loads(call(sys.executable, "-c", READ_ALL, root, cwd=folder))
    for number, requirement in enumerate(OLD_DUCKDBS):
        python = environment(folder / f"duckdb-{number}", requirement) / "python"
        version, found = json.loads(call(python, "-c", READ_ALL, root, cwd=folder))
        if differing := [name for name in expected if found.get(name) != expected[name]]:
            sys.exit(f"DuckDB {version} reads these differently: {differing}")
        print(f"DuckDB {version} reads all {len(found)} tables and views with the same totals.", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, source = Path(name), f"git+{CHECKOUT.as_uri()}"
        call(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", source, cwd=folder)
        use("wheel", next(folder.glob("*.whl")), folder)
        open_in_old_duckdb(use("git", source, folder), folder)


if __name__ == "__main__":
    main()
