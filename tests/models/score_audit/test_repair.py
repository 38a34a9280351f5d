import numpy as np
import pytest

from models.irt.items import ItemParameters, ScoringKey
from models.irt.scales import ENEM_SCALES
from models.irt.scoring import estimate_abilities
from models.score_audit.repair import ScoredSheets, audit
from models.score_audit.residuals import differs

SCALE, ITEMS = ENEM_SCALES["MT"], 45


def sitting(students, seed=0, left_out=0):
    """Sheets scored by a rule as hard as ENEM's maths, that rule, and the curves of all its items."""
    rng = np.random.default_rng(seed)
    params = ItemParameters(
        rng.uniform(0.8, 3.8, ITEMS), rng.normal(1.8, 0.8, ITEMS), rng.uniform(0.08, 0.3, ITEMS)
    )
    true = ScoringKey(params.where(np.arange(ITEMS) >= left_out), rng.integers(5, size=ITEMS))
    correct = params.simulate(rng.normal(0.2, 1, students), rng)
    chosen = np.where(correct == 1, true.key, (true.key + rng.integers(1, 5, correct.shape)) % 5).astype(
        np.int8
    )
    official = SCALE.score(estimate_abilities(correct, true.params).theta)
    return ScoredSheets(chosen, rng.integers(4, size=students), official), true, params


def test_a_sound_file_is_left_alone():
    sheets, true, params = sitting(400)
    assert all(
        found.scoring is true and found.share == 1 for found in audit(sheets, true, params, SCALE).values()
    )


@pytest.mark.parametrize("seed", range(3))
def test_32_misplaced_curves_two_left_out_a_missing_curve_and_a_wrong_key_are_all_found(seed):
    sheets, true, params = sitting(3000, seed, left_out=2)
    rows, key = params.rows(), true.key.copy()
    rows[5] *= (0.8, 1.1, 0.9)
    rows[:32] = np.roll(rows[:32], 7, axis=0)
    key[40] = (key[40] + 1) % 5
    published = ItemParameters.from_rows(rows)
    for found in audit(sheets, ScoringKey(published, key), published, SCALE).values():
        assert (found.share_as_published < 0.05, found.share, found.held_out_share) == (True, 1, 1)
        assert np.flatnonzero(differs(found.scoring, true)).tolist() == [5]
        np.testing.assert_allclose(found.scoring.params.rows()[5], true.params.rows()[5], atol=0.02)


def test_an_annulled_item_that_was_scored_is_found_from_a_few_sheets():
    sheets, true, params = sitting(30)
    item = int(params.b.argmin())
    findings = audit(sheets, true.with_item(item, -1, np.full(3, np.nan)), params, SCALE)
    assert not any(differs(found.scoring, true).any() for found in findings.values())


def test_one_booklet_in_the_wrong_order_gets_a_rule_of_its_own():
    sheets, true, params = sitting(3600)
    order, bad = np.random.default_rng(1).permutation(ITEMS), sheets.booklet == 3
    sheets.chosen[bad] = sheets.chosen[bad][:, order]
    findings = audit(sheets, true, params, SCALE)
    assert all(findings[booklet].scoring is true for booklet in range(3))
    assert not differs(findings[3].scoring, ScoringKey(params[order], true.key[order])).any()


def test_a_file_without_parameters_has_them_recovered():
    sheets, true, params = sitting(3000)
    nothing = ItemParameters.unknown(ITEMS)
    found = audit(sheets, ScoringKey(nothing, true.key), nothing, SCALE)[0]
    assert found.share > 0.995
    theta = np.linspace(-2, 2, 9)
    assert np.nanmean(np.abs(found.scoring.params.probability(theta) - params.probability(theta))) < 0.015


def test_a_few_odd_sheets_change_nothing():
    sheets, true, params = sitting(1000)
    sheets.official[np.argsort(-sheets.official)[:2]] += 4
    assert all(found.scoring is true for found in audit(sheets, true, params, SCALE).values())


@pytest.mark.parametrize("students", [40, 500])
def test_scores_that_no_rule_made_get_no_repair(students):
    sheets, true, params = sitting(students)
    sheets.official[:] += np.random.default_rng(1).normal(0, 2, students).round(1)
    findings = audit(sheets, true, params, SCALE).values()
    assert all(found.scoring is true and not found.is_reproduced for found in findings)
