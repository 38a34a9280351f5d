"""Which curves and keys score an ENEM area, given its item file and a sample of official scores."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from models.exams.curves import ItemCurves
from models.exams.repair import Finding, Sheets, audit
from models.exams.scoring import ENEM_SCALES
from models.exams.trial import Rule, differs
from tasks.exams.measurement.served import Contents, Row, curve_row, curves_of
from tasks.exams.measurement.sittings import Sitting
from warehouse.exams.assessment import Assessment
from warehouse.exams.parts import LANGUAGES, SHEET_OPTIONS, Booklet

# Item files whose curves are known not to give the official scores. Until microdata shows which curves
# do, nothing is scored or recommended from them. The audit itself never reads these lists.
FAULTY_AREAS = {2011: {"CN"}, 2013: {"MT"}, 2017: {"CH", "CN", "MT"}, 2018: {"CN"}, 2019: {"MT"}}
FAULTY_BOOKLETS = {2012: {154}, 2015: {252}, 2017: {413}, 2021: {896, 897}, 2025: {1549, 1551, 1552}}
FEWEST_TO_VOUCH = 3

LETTERS = "ABCDE"
_LETTER_OF_OPTION = np.array(
    [*(LETTERS.index(o) if o in LETTERS else len(LETTERS) for o in SHEET_OPTIONS), -1]
)


def as_letters(options: np.ndarray) -> np.ndarray:
    """Indices into SHEET_OPTIONS -> 0 to 4 for A to E, 5 for a blank or double mark, and -1 as it is."""
    return _LETTER_OF_OPTION.astype(np.int8)[options]


def letter(key: str | None) -> int:
    """0 to 4 for A to E, or -1."""
    return LETTERS.index(key) if key and key in set(LETTERS) else -1


def rule_of(rows: list[Row]) -> Rule:
    """From rows of `Contents.items`."""
    return Rule(curves_of(rows), np.array([letter(row.get("answer_key")) for row in rows], np.int8))


def language_of(booklet: Booklet) -> str | None:
    return LANGUAGES[booklet.language] if booklet.language >= 0 else None


@dataclass(frozen=True)
class _Audited:
    booklet: Booklet
    finding: Finding
    rule: Rule  # over all the assessment's items


def audit_area(assessment: Assessment, area: int, sittings: list[Sitting], contents: Contents) -> None:
    """Fill in the area's items, booklets and repairs."""
    items, name = assessment.items, assessment.areas[area]
    year = int(assessment.assessment_id.rpartition("-")[2])
    in_file = ItemCurves(items.a, items.b, items.c).where(items.area == area)
    published = Rule(in_file.where(~items.abandoned & ~items.annulled), as_letters(items.key))
    audited: dict[int, _Audited] = {}
    for sitting in sittings:
        audited |= _audit_sitting(assessment, sitting, published, in_file)
    served, vouchers = _consensus(published, list(audited.values()))

    # One misplaced curve leaves in doubt all those of the area that no student vouches for.
    is_moved = differs(served, Rule(published.curves, served.key)) & published.curves.known
    is_suspect = name in FAULTY_AREAS.get(year, ()) or is_moved.any() or not in_file.known.any()
    standing = np.full(len(items), "withheld", object)
    for index, booklet in enumerate(assessment.booklets):
        if booklet.area != name:
            continue
        row: Row = {"area": name, "booklet_code": booklet.code, "language": language_of(booklet), "items": {}}
        if found := audited.get(index):
            row["is_sound"] = found.finding.is_reproduced
            row["share_as_published"] = found.finding.share_as_published
            row["error_as_published"] = found.finding.error_as_published
            for item in booklet.items[differs(found.rule, served)[booklet.items]] if row["is_sound"] else ():
                row["items"][items.item_id[item]] = _item_row(found.rule, item)
                where = {"booklet_code": booklet.code, "language": row["language"]}
                contents.repairs += [
                    each | where for each in _changes(assessment, item, served, in_file, found)
                ]
        else:
            # An item with a curve and no key was scored with some key that the file does not give.
            lacks_a_key = (in_file.known & ~items.abandoned & (served.key < 0))[booklet.items].any()
            row["is_sound"] = booklet.code not in FAULTY_BOOKLETS.get(year, ()) and not lacks_a_key
        if row["is_sound"] and not is_suspect:
            standing[booklet.items] = "unaudited"
        contents.booklets.append(row)

    for item, found in sorted(vouchers.items()):
        if found.finding.students >= FEWEST_TO_VOUCH:
            standing[item] = "audited"
        # The student rows' key may already have overruled the item file's.
        as_in_file = published.with_item(
            item, letter(items.published_key[item]), published.curves.rows()[item]
        )
        contents.repairs += _changes(assessment, item, as_in_file, in_file, found)
    for item in np.flatnonzero(items.area == area).tolist():
        contents.items[items.item_id[item]] = _item_row(served, item) | {
            "area": name,
            "standing": standing[item],
            "is_inep_key": True,
        }


def _consensus(published: Rule, audited: list[_Audited]) -> tuple[Rule, dict[int, _Audited]]:
    """Each item as the rule that reproduces most students has it, and the booklet that vouches for it."""
    reproduced = [each for each in audited if each.finding.is_reproduced]
    followers: Counter[int] = Counter()
    for each in reproduced:
        followers[id(each.finding.rule)] += each.booklet.students
    served = published
    vouchers: dict[int, _Audited] = {}
    for each in sorted(
        reproduced, key=lambda each: (followers[id(each.finding.rule)], each.booklet.students)
    ):
        served = _overlay(served, each.booklet.items, each.rule, each.booklet.items)
        vouchers |= dict.fromkeys(each.booklet.items.tolist(), each)
    return served, vouchers


def _audit_sitting(
    assessment: Assessment, sitting: Sitting, published: Rule, pool: ItemCurves
) -> dict[int, _Audited]:
    block, area = sitting.everyone, sitting.area
    # A zero marks an annulled sheet, not an ability.
    block = block.rows(block.official[:, area] > 0)
    if not len(block) or block.chosen is None:
        return {}
    sheets = Sheets(as_letters(block.chosen), block.booklet[:, area], block.official[:, area])
    start = Rule(published.curves[block.items], published.key[block.items])
    findings = audit(sheets, start, pool, ENEM_SCALES[assessment.areas[area]])
    columns = np.arange(len(block.items))
    return {
        index: _Audited(
            assessment.booklets[index], found, _overlay(published, block.items, found.rule, columns)
        )
        for index, found in findings.items()
    }


def _overlay(base: Rule, at: np.ndarray, other: Rule, taken: np.ndarray) -> Rule:
    return base.with_item(at, other.key[taken], other.curves.rows()[taken])


def _item_row(rule: Rule, item: int) -> Row:
    return {
        **curve_row(rule.curves, item),
        "answer_key": LETTERS[rule.key[item]] if rule.key[item] >= 0 else None,
    }


def _changes(
    assessment: Assessment, item: int, before: Rule, in_file: ItemCurves, found: _Audited
) -> list[Row]:
    """Rows of marts.score_repairs for one item."""
    items, after, finding = assessment.items, found.rule, found.finding
    changes: list[Row] = []
    if after.key[item] != before.key[item] and after.curves.known[item]:
        changes.append({"change": "key"})
    curve = after.curves.rows()[item]
    if not np.array_equal(curve, before.curves.rows()[item], equal_nan=True):
        owners = np.flatnonzero((in_file.rows() == curve).all(axis=1))
        if not after.curves.known[item]:
            changes.append({"change": "left out"})
        elif not len(owners):
            changes.append({"change": "curve not in the file"})
        elif item not in owners:
            changes.append({"change": "curve of another item", "curve_of_item_id": items.item_id[owners[0]]})
        elif before.curves.known[item] or not changes:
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
