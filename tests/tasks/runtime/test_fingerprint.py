"""Editing a copy of the source changes the fingerprints of the steps that use the edit, and of no others."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tasks.conditions.settings import ConditionSettings
from tasks.conditions.training import find_encoder
from tasks.runtime.fingerprint import PACKAGES, ROOT, fingerprint

EVERY_STEP = """
import gc, json, flows.exams, flows.conditions, flows.institutions
from tasks.runtime.fingerprint import code_fingerprint
from tasks.runtime.step import Step
steps = [each for each in gc.get_objects() if type(each) is Step]
print(json.dumps({step.name: code_fingerprint(step.function) for step in steps}))
"""


@pytest.fixture(scope="module")
def rerun_after(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for package in (*PACKAGES, "flows"):
        shutil.copytree(ROOT / package, copy / package)

    def fingerprints():
        return json.loads(subprocess.check_output([sys.executable, "-c", EVERY_STEP], cwd=copy))

    def edited(*edits):
        for name, old, new in edits:
            assert old in (copy / name).read_text()
            (copy / name).write_text((copy / name).read_text().replace(old, new, 1))
        after = fingerprints()
        for name, _, _ in edits:
            shutil.copy(ROOT / name, copy / name)
        return {step for step in before if after[step] != before[step]}

    before = fingerprints()
    return edited


def test_comments_docstrings_and_unused_code_rerun_nothing(rerun_after):
    assert not rerun_after(
        ("models/irt/scoring.py", "def estimate_abilities(", "# A comment.\n\n\ndef estimate_abilities("),
        ("models/irt/scales.py", "ENEM_SCALES = {", "UNUSED = 1\nENEM_SCALES = {"),
        ("tasks/exams/measurement/scorer.py", '"""Arrays are', '"""Unlike core.items, arrays are'),
    )


def test_a_line_of_a_model_reruns_the_steps_that_use_it(rerun_after):
    assert rerun_after(
        ("models/institutions/ahp.py", "CONSISTENCY_LIMIT = 0.1", "CONSISTENCY_LIMIT = 0.2")
    ) == {"weigh_outputs"}
    rerun = rerun_after(("models/irt/scales.py", "ENEM_SCALES = {", 'ENEM_SCALES = {"XX": None,'))
    assert "calibrate_items" in rerun
    assert not rerun & {"load_enem_file", "load_school_file", "train_screener", "train_grader"}


def test_a_declaration_reruns_the_steps_that_write_its_table_or_name_it_in_sql(rerun_after):
    file = "warehouse/schema/conditions.py"
    assert rerun_after((file, '"texts", "INTEGER", "How many test', '"texts", "BIGINT", "How many test')) >= {
        "measure_champion"
    }
    assert rerun_after((file, "max(risk) AS risk", "min(risk) AS risk")) == {"count_students"}


def test_a_local_encoder_counts_by_its_content(site):
    def identity(folder, weights):
        (site.root / folder).mkdir(exist_ok=True)
        Path(site.root, folder, "model.safetensors").write_text(weights)
        return fingerprint(find_encoder(site.workspace, ConditionSettings(encoder=folder)))

    assert identity("here", "1") == identity("there", "1") != identity("here", "2")
