"""One cell's text as a number, a date or a time, in the ways that people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, timedelta

from warehouse.sources.files.header import key

_UNITS = re.compile(r"^(R\$|US\$|[$€£])\s*|\s*[%€]$")
_WITH_MARK = {
    mark: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{groups} '’]\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d{{1,3}})?",
        re.ASCII,
    )
    for mark, groups in ((".", ","), (",", "."))
}
_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
)
_MONTHS = {
    name[:length]: number
    for names in _MONTH_NAMES
    for number, name in enumerate(names.split(), 1)
    for length in (3, 4, None)
}
_CLOCK = re.compile(
    r"(\d\d?)[:h](\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?\s*(?:z|utc|gmt)?(?:([+-])(\d\d?):?(\d\d)?)?",
    re.IGNORECASE | re.ASCII,
)
_EXCEL_EPOCH = datetime(1899, 12, 30)


def number_readings(text: str) -> dict[str, float]:
    """The number under each decimal mark that can read it: '1,234' is 1234 or 1.234."""
    text = _UNITS.sub("", unicodedata.normalize("NFKC", text).replace("−", "-"))
    readings = {
        mark: float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))
        for mark, pattern in _WITH_MARK.items()
        if len(text) < 400 and pattern.fullmatch(text)
    }
    return {mark: value for mark, value in readings.items() if math.isfinite(value)}


def decimal_mark_shown(texts: Iterable[str]) -> str | None:
    """The decimal mark of the numbers that only one mark can read, if they all agree."""
    readings = (number_readings(text) for text in set(texts) if "," in text or "." in text)
    marks = {mark for reading in readings if len(reading) == 1 for mark in reading}
    return marks.pop() if len(marks) == 1 else None


def date_readings(text: str) -> dict[bool, datetime]:
    """The date when the day comes first (True) and when the month does (False), where there is one."""
    if re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", text, re.ASCII):
        seconds = round(float(text.replace(",", ".")) * 86_400)
        return dict.fromkeys((True, False), _EXCEL_EPOCH + timedelta(seconds=seconds))
    if re.fullmatch(r"(19|20)\d{6}", text, re.ASCII):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    words = re.findall(r"[a-z]+|[0-9]+", key(text[:60]))
    numbers = [word for word in words if word.isdigit()]
    # A weekday may come first, and Portuguese 'mar' is no weekday, so the last name is the month.
    months = [_MONTHS[word] for word in words if word in _MONTHS]
    if months and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        orders = dict.fromkeys((True, False), (year, months[-1], int(day)))
    elif len(numbers) != 3 or len(words) != 3:
        return {}
    elif len(numbers[0]) == 4:
        orders = dict.fromkeys((True, False), (numbers[0], int(numbers[1]), int(numbers[2])))
    else:
        first, second, year = int(numbers[0]), int(numbers[1]), numbers[2]
        orders = {True: (year, second, first)} | ({} if "." in text else {False: (year, first, second)})
    dates = {day_first: _date(*parts) for day_first, parts in orders.items()}
    return {day_first: day for day_first, day in dates.items() if day}


def time_of_day(text: str) -> timedelta | None:
    """Time since midnight, in UTC when the text gives an offset."""
    if not text:
        return timedelta()
    if not (match := _CLOCK.fullmatch(unicodedata.normalize("NFKC", text))):
        return None
    hour, minute, second = int(match[1]), int(match[2]), float((match[3] or "0").replace(",", "."))
    if hour > (12 if match[4] else 23) or minute > 59 or second >= 61:
        return None
    if match[4]:
        hour = hour % 12 + 12 * (match[4].lower() == "p")
    offset = timedelta(hours=int(match[6] or 0), minutes=int(match[7] or 0))
    return timedelta(hours=hour, minutes=minute, seconds=second) + (offset if match[5] == "-" else -offset)


def _date(year: str, month: int, day: int) -> datetime | None:
    if len(year) not in (2, 4):
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    try:
        return datetime(century + int(year), month, day)
    except (ValueError, OverflowError):
        return None
