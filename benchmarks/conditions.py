"""The condition model's figures on a corpus, from a real night in a temporary workspace.

python -m benchmarks.conditions seven_labels.csv --foreign boamente_pt.csv
python -m benchmarks.conditions seven_labels.csv --encoder sentence-transformers/all-MiniLM-L6-v2
python -m benchmarks.conditions boamente_pt.csv --risk-label 1
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from flows.nightly import run_night
from trilha.simulate.texts import write_rows
from trilha.terminal import print_table
from warehouse.database import read_only
from warehouse.sources.files.table import open_table
from warehouse.sources.texts import TEXT
from warehouse.store.workspace import Workspace

FIGURES = """
SELECT part, metric, round(value, 3), round(low, 3), round(high, 3), texts FROM marts.condition_metrics
WHERE breakdown = 'all' OR (breakdown = 'label' AND metric = 'flagged')
"""


def read_texts(path: Path) -> list[str]:
    table = open_table(path, path.name, expect=TEXT)
    return table.read([table.require(*TEXT)])[0].drop_null().to_pylist()


def train(workspace: Workspace, corpus: Path, settings: dict[str, object]) -> None:
    (workspace.inbox / "texts/labelled").mkdir(parents=True, exist_ok=True)
    shutil.copy(corpus, workspace.inbox / "texts/labelled")
    lines = (f"{name} = {json.dumps(value)}" for name, value in settings.items() if value)
    workspace.settings_file.write_text("\n".join(["[conditions]", "concern_model = false", *lines]))
    night = run_night(workspace, ["conditions"])
    if night.failures:
        raise SystemExit("\n".join(night.failures))
    print(*(f"{step} {seconds:.1f} s" for _, step, seconds in night.timings if seconds >= 1), sep="; ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--foreign", type=Path, help="texts on which the model should abstain")
    parser.add_argument("--risk-label")
    parser.add_argument("--model")
    parser.add_argument("--encoder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace(Path(folder))
        if options.foreign:
            rows = enumerate(read_texts(options.foreign))
            write_rows(workspace.inbox / "texts/students/foreign.csv", ("student_id", "text"), rows)
        settings = {"risk_labels": options.risk_label, "model": options.model, "encoder": options.encoder}
        train(workspace, options.corpus, settings)
        with read_only(workspace.database()) as public, read_only(workspace.database(True)) as restricted:
            [(parameters, metrics)] = public.sql("SELECT parameters, metrics FROM meta.models").fetchall()
            print("chosen:", json.loads(parameters)["chosen"])
            print({k: round(v, 3) for k, v in json.loads(metrics).items() if k.startswith("validation")})
            print_table(("texts", "figure", "value", "low", "high", "count"), public.sql(FIGURES).fetchall())
            if options.foreign:
                share = "SELECT count(abstain_reason) / count(*) FROM marts.condition_predictions"
                print(f"foreign texts abstained: {restricted.sql(share).fetchall()[0][0]:.3f}")


if __name__ == "__main__":
    main()
