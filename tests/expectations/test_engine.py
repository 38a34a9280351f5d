"""A failure names its column, and shows its values unless they could be someone's."""

import json

import pytest

from expectations.data_docs import results_table
from expectations.engine import run_suites
from expectations.suite import declared_suite
from warehouse.schema import catalog
from warehouse.schema.tables import Column, Table
from warehouse.store.outputs import Draft

GOOD = {"name": ["a", "b"], "kind": ["x", "x"], "size": [1.0, 2.0]}


@pytest.fixture
def check(tmp_path, monkeypatch):
    def checked(rows, key=("name",), first="name"):
        size = Column("size", "FLOAT", "", between=(0, None))
        table = Table(
            "core.things", "", (Column(first, "VARCHAR", ""), Column("kind", "VARCHAR", ""), size), key
        )
        monkeypatch.setitem(catalog.DECLARED, table.name, table)
        draft = Draft(tmp_path / f"things-{len(list(tmp_path.iterdir()))}")
        draft.write(table, rows)
        output = draft.commit()
        [result] = run_suites(Draft(tmp_path / "check-0").connection, [declared_suite(table)], [output])
        failed = [each.expectation_config for each in result.results if not each.success]
        return [
            (each.type.removeprefix("expect_"), each.description) for each in failed
        ], result.to_json_dict()

    return checked


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        ({"kind": ["x", None]}, ("column_values_to_not_be_null", "kind is never empty")),
        ({"name": ["a", "a"]}, ("column_values_to_be_unique", "no two rows share name")),
        ({"size": [1.0, -1.0]}, ("column_values_to_be_between", "size runs from 0 to any")),
        ({"size": [1.0, float("nan")]}, ("column_values_to_be_between", "size runs from 0 to any")),
    ],
)
def test_each_fault_fails_its_own_expectation(check, change, failure):
    assert check(GOOD)[0] == []
    assert check(GOOD | change)[0] == [failure]


def test_a_key_of_several_columns(check):
    assert check(GOOD, ("kind", "name"))[0] == []
    failure = ("compound_columns_to_be_unique", "no two rows share kind, name")
    assert check(GOOD | {"name": ["a", "a"]}, ("kind", "name"))[0] == [failure]


def test_data_docs_show_observed_values_but_never_a_students(check):
    page = results_table(check(GOOD | {"size": [1.0, -4711.0]})[1]["results"])
    assert all(part in page for part in ("4711", "50% unexpected", "100% not null"))

    rows = {"student_id": ["Zq7", "Zq7"], "kind": ["x", "x"], "size": [1.0, -4711.0]}
    failed, result = check(rows, ("student_id",), "student_id")
    assert len(failed) == 2
    assert "50% unexpected" in results_table(result["results"])
    assert "Zq7" not in json.dumps(result)
    assert "-4711" not in json.dumps(result)
