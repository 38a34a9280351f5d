"""Which curves and keys score an ENEM area, given its item file and a sample of official scores."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from models.irt.items import ItemParameters, ScoringKey
from models.irt.scales import ENEM_SCALES
from models.score_audit.repair import BookletAudit, ScoredSheets, audit
from models.score_audit.residuals import differs
from tasks.exams.measurement.model import (
    LETTERS,
    IrtModel,
    Row,
    as_letters,
    language_of,
    letter,
    params_row,
)
from tasks.exams.measurement.sittings import Sitting
from warehouse.responses.assessment import Assessment
from warehouse.responses.blocks import Booklet

# Item files whose curves are known not to give the official scores. Until microdata shows which curves
# do, nothing is scored or recommended from them. The audit itself never reads these lists.
FAULTY_AREAS = {2011: {"CN"}, 2013: {"MT"}, 2017: {"CH", "CN", "MT"}, 2018: {"CN"}, 2019: {"MT"}}
FAULTY_BOOKLETS = {2012: {154}, 2015: {252}, 2017: {413}, 2021: {896, 897}, 2025: {1549, 1551, 1552}}
MIN_TO_VOUCH = 3


@dataclass(frozen=True)
class _Audited:
    booklet: Booklet
    finding: BookletAudit
    scoring: ScoringKey  # over all the assessment's items


def audit_area(assessment: Assessment, area: int, sittings: list[Sitting], model: IrtModel) -> None:
    """Fill in the area's items, booklets and repairs."""
    items, name = assessment.items, assessment.areas[area]
    year = int(assessment.assessment_id.rpartition("-")[2])
    in_file = ItemParameters(items.a, items.b, items.c).where(items.area == area)
    published = ScoringKey(in_file.where(~items.abandoned & ~items.annulled), as_letters(items.key))
    audited: dict[int, _Audited] = {}
    for sitting in sittings:
        audited |= _audit_sitting(assessment, sitting, published, in_file)
    served, vouchers = _consensus(published, list(audited.values()))

    # One misplaced curve leaves in doubt all those of the area that no student vouches for.
    is_moved = differs(served, ScoringKey(published.params, served.key)) & published.params.known
    is_suspect = name in FAULTY_AREAS.get(year, ()) or is_moved.any() or not in_file.known.any()
    status = np.full(len(items), "withheld", object)
    for index, booklet in enumerate(assessment.booklets):
        if booklet.area != name:
            continue
        row: Row = {"area": name, "booklet_code": booklet.code, "language": language_of(booklet), "items": {}}
        if found := audited.get(index):
            row["is_sound"] = found.finding.is_reproduced
            row["share_as_published"] = found.finding.share_as_published
            row["error_as_published"] = found.finding.error_as_published
            for item in (
                booklet.items[differs(found.scoring, served)[booklet.items]] if row["is_sound"] else ()
            ):
                row["items"][items.item_id[item]] = _item_row(found.scoring, item)
                where = {"booklet_code": booklet.code, "language": row["language"]}
                model.repairs += [each | where for each in _changes(assessment, item, served, in_file, found)]
        else:
            # An item with a curve and no key was scored with some key that the file does not give.
            lacks_a_key = (in_file.known & ~items.abandoned & (served.key < 0))[booklet.items].any()
            row["is_sound"] = booklet.code not in FAULTY_BOOKLETS.get(year, ()) and not lacks_a_key
        if row["is_sound"] and not is_suspect:
            status[booklet.items] = "unaudited"
        model.booklets.append(row)

    for item, found in sorted(vouchers.items()):
        if found.finding.students >= MIN_TO_VOUCH:
            status[item] = "audited"
        # The student rows' key may already have overruled the item file's.
        as_in_file = published.with_item(
            item, letter(items.published_key[item]), published.params.rows()[item]
        )
        model.repairs += _changes(assessment, item, as_in_file, in_file, found)
    for item in np.flatnonzero(items.area == area).tolist():
        model.items[items.item_id[item]] = _item_row(served, item) | {
            "area": name,
            "standing": status[item],
            "is_inep_key": True,
        }


def _consensus(published: ScoringKey, audited: list[_Audited]) -> tuple[ScoringKey, dict[int, _Audited]]:
    """Each item as the rule that reproduces most students has it, and the booklet that vouches for it."""
    reproduced = [each for each in audited if each.finding.is_reproduced]
    followers: Counter[int] = Counter()
    for each in reproduced:
        followers[id(each.finding.scoring)] += each.booklet.students
    served = published
    vouchers: dict[int, _Audited] = {}
    for each in sorted(
        reproduced, key=lambda each: (followers[id(each.finding.scoring)], each.booklet.students)
    ):
        served = _overlay(served, each.booklet.items, each.scoring, each.booklet.items)
        vouchers |= dict.fromkeys(each.booklet.items.tolist(), each)
    return served, vouchers


def _audit_sitting(
    assessment: Assessment, sitting: Sitting, published: ScoringKey, pool: ItemParameters
) -> dict[int, _Audited]:
    block, area = sitting.everyone, sitting.area
    # A zero marks an annulled sheet, not an ability.
    block = block.rows(block.official[:, area] > 0)
    if not len(block) or block.chosen is None:
        return {}
    sheets = ScoredSheets(as_letters(block.chosen), block.booklet[:, area], block.official[:, area])
    start = ScoringKey(published.params[block.items], published.key[block.items])
    findings = audit(sheets, start, pool, ENEM_SCALES[assessment.areas[area]])
    columns = np.arange(len(block.items))
    return {
        index: _Audited(
            assessment.booklets[index], found, _overlay(published, block.items, found.scoring, columns)
        )
        for index, found in findings.items()
    }


def _overlay(base: ScoringKey, at: np.ndarray, other: ScoringKey, taken: np.ndarray) -> ScoringKey:
    return base.with_item(at, other.key[taken], other.params.rows()[taken])


def _item_row(scoring: ScoringKey, item: int) -> Row:
    return {
        **params_row(scoring.params, item),
        "answer_key": LETTERS[scoring.key[item]] if scoring.key[item] >= 0 else None,
    }


def _changes(
    assessment: Assessment, item: int, before: ScoringKey, in_file: ItemParameters, found: _Audited
) -> list[Row]:
    """Rows of marts.score_repairs for one item."""
    items, after, finding = assessment.items, found.scoring, found.finding
    changes: list[Row] = []
    if after.key[item] != before.key[item] and after.params.known[item]:
        changes.append({"change": "key"})
    curve = after.params.rows()[item]
    if not np.array_equal(curve, before.params.rows()[item], equal_nan=True):
        owners = np.flatnonzero((in_file.rows() == curve).all(axis=1))
        if not after.params.known[item]:
            changes.append({"change": "left out"})
        elif not len(owners):
            changes.append({"change": "curve not in the file"})
        elif item not in owners:
            changes.append({"change": "curve of another item", "curve_of_item_id": items.item_id[owners[0]]})
        elif before.params.known[item] or not changes:
            changes.append({"change": "own curve restored"})
    shared = {
        "area": found.booklet.area,
        "item_id": items.item_id[item],
        "published_key": items.published_key[item],
        "is_inferred": True,
        # Where nothing had to be fitted, every student was outside the fit.
        "held_out_students": finding.held_out or finding.students,
        "held_out_share": finding.held_out_share if finding.held_out else finding.share,
    }
    return [change | shared | _item_row(after, item) for change in changes]
