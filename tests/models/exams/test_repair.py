import numpy as np
import pytest

from models.exams.curves import ItemCurves
from models.exams.repair import Sheets, audit
from models.exams.scoring import ENEM_SCALES, estimate_abilities
from models.exams.trial import Rule, differs

SCALE, ITEMS = ENEM_SCALES["MT"], 45


def sitting(students, seed=0, left_out=0):
    """Sheets scored by a rule as hard as ENEM's maths, that rule, and the curves of all its items."""
    rng = np.random.default_rng(seed)
    curves = ItemCurves(
        rng.uniform(0.8, 3.8, ITEMS), rng.normal(1.8, 0.8, ITEMS), rng.uniform(0.08, 0.3, ITEMS)
    )
    true = Rule(curves.where(np.arange(ITEMS) >= left_out), rng.integers(5, size=ITEMS))
    correct = curves.simulate(rng.normal(0.2, 1, students), rng)
    chosen = np.where(correct == 1, true.key, (true.key + rng.integers(1, 5, correct.shape)) % 5).astype(
        np.int8
    )
    official = SCALE.score(estimate_abilities(correct, true.curves).theta)
    return Sheets(chosen, rng.integers(4, size=students), official), true, curves


def test_a_sound_file_is_left_alone():
    sheets, true, curves = sitting(400)
    assert all(
        found.rule is true and found.share == 1 for found in audit(sheets, true, curves, SCALE).values()
    )


@pytest.mark.parametrize("seed", range(3))
def test_32_misplaced_curves_two_left_out_a_missing_curve_and_a_wrong_key_are_all_found(seed):
    sheets, true, curves = sitting(3000, seed, left_out=2)
    rows, key = curves.rows(), true.key.copy()
    rows[5] *= (0.8, 1.1, 0.9)
    rows[:32] = np.roll(rows[:32], 7, axis=0)
    key[40] = (key[40] + 1) % 5
    published = ItemCurves.from_rows(rows)
    for found in audit(sheets, Rule(published, key), published, SCALE).values():
        assert (found.share_as_published < 0.05, found.share, found.held_out_share) == (True, 1, 1)
        assert np.flatnonzero(differs(found.rule, true)).tolist() == [5]
        np.testing.assert_allclose(found.rule.curves.rows()[5], true.curves.rows()[5], atol=0.02)


def test_an_annulled_item_that_was_scored_is_found_from_a_few_sheets():
    sheets, true, curves = sitting(30)
    item = int(curves.b.argmin())
    findings = audit(sheets, true.with_item(item, -1, np.full(3, np.nan)), curves, SCALE)
    assert not any(differs(found.rule, true).any() for found in findings.values())


def test_one_booklet_in_the_wrong_order_gets_a_rule_of_its_own():
    sheets, true, curves = sitting(3600)
    order, bad = np.random.default_rng(1).permutation(ITEMS), sheets.booklet == 3
    sheets.chosen[bad] = sheets.chosen[bad][:, order]
    findings = audit(sheets, true, curves, SCALE)
    assert all(findings[booklet].rule is true for booklet in range(3))
    assert not differs(findings[3].rule, Rule(curves[order], true.key[order])).any()


def test_a_file_without_parameters_has_them_recovered():
    sheets, true, curves = sitting(3000)
    nothing = ItemCurves.unknown(ITEMS)
    found = audit(sheets, Rule(nothing, true.key), nothing, SCALE)[0]
    assert found.share > 0.995
    theta = np.linspace(-2, 2, 9)
    assert np.nanmean(np.abs(found.rule.curves.probability(theta) - curves.probability(theta))) < 0.015


def test_a_few_odd_sheets_change_nothing():
    sheets, true, curves = sitting(1000)
    sheets.official[np.argsort(-sheets.official)[:2]] += 4
    assert all(found.rule is true for found in audit(sheets, true, curves, SCALE).values())


@pytest.mark.parametrize("students", [40, 500])
def test_scores_that_no_rule_made_get_no_repair(students):
    sheets, true, curves = sitting(students)
    sheets.official[:] += np.random.default_rng(1).normal(0, 2, students).round(1)
    findings = audit(sheets, true, curves, SCALE).values()
    assert all(found.rule is true and not found.is_reproduced for found in findings)
