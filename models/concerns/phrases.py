"""Phrases that flag a text with no model, however they are accented, spaced or disguised."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from models.concerns.labels import CONCERNS, Label
from models.concerns.passages import Span

SHIPPED = Path(__file__).with_name("phrases.txt")
STAND_INS = {"a": "4@*", "e": "3*", "i": "1!*", "o": "0*", "u": "*", "l": "1", "s": "5$", "t": "7"}
LOOK_ALIKES = dict(zip("аеорсухіѕкмтοαι", "aeopcyxiskmtoai", strict=True))  # Cyrillic and Greek
SPELLINGS = {
    "want to": "wanna|want 2|wana",
    "going to": "gonna|gunna|finna",
    "myself": "meself|myslef|mself",
    "nao": "n|naum|num",
    "quero": "qro|kero|qero",
    "queria": "qria|keria",
    "vou": "vo",
    "estou": "to|tou",
    "para": "pra|p",
    "que": "q",
    "muito": "mt|mto",
    "hoje": "hj",
    "minha": "mnh",
    "morrer": "morre|morer",
    "matar": "mata",
}
GAP = "[ ._/~-]*"  # between any two letters. A comma is none: it parts two thoughts
# A text without spaces runs these into the phrase.
OPENING = "(?:eu|i|im)?(?:wantto|wanna|goingto|gonna|will)?"
AT_ONCE = 8  # phrases to a pattern. With 25, RE2's automaton outgrows its memory and is 30 times slower


class Match(NamedTuple):
    label: Label
    span: Span


class PhraseList:
    def __init__(self, own: Iterable[tuple[str, str]] = ()) -> None:
        """`own` are the school's phrases, each with its concern. No harmless phrase cancels them."""
        self.own = _patterns((Label(concern), " ".join(words_of(phrase))) for phrase, concern in own)

    def find(self, texts: Sequence[str]) -> list[Match | None]:
        """The gravest match in each text."""
        plain = list(map(_plain, texts))
        column, found = pa.array(plain, pa.large_string()), defaultdict[int, list[Match]](list)
        shipped = [(label, pattern) for label, pattern in _shipped() if label.concern]
        for at, (label, pattern) in enumerate([*self.own, *shipped]):
            # Arrow's engine is far faster, but cannot look behind or say where. It picks the texts to search.
            rough = f"(?:^|[^a-z0-9]){OPENING}(?:{pattern})"
            for row in pc.indices_nonzero(pc.match_substring_regex(column, rough)).to_pylist():
                spans = (match.span() for match in _exact(pattern).finditer(plain[row]))
                standing = (s for s in spans if at < len(self.own) or not _is_cancelled(plain[row], s))
                found[row] += [Match(label, span) for span in islice(standing, 1)]
        return [min(found.get(row, ()), key=_gravity, default=None) for row in range(len(texts))]


def own_matches(phrase: str, texts: Sequence[str]) -> int:
    """How many of the texts a school's phrase would flag."""
    pattern = _exact(_pattern([" ".join(words_of(phrase))]))
    return sum(bool(pattern.search(_plain(text))) for text in texts)


def words_of(phrase: str) -> list[str]:
    return re.findall(r"[^\s.,;:?()|\"_/~-]+", phrase.translate(_PLAIN).strip("! "))


def _plain(text: str) -> str:
    return text.translate(_PLAIN).replace(". ", ", ")


def _gravity(match: Match) -> tuple[bool, int]:
    return not match.label.is_imminent, CONCERNS.index(match.label.concern)


def _is_cancelled(text: str, span: Span) -> bool:
    harmless = (_exact(pattern) for label, pattern in _shipped() if not label.concern)
    nearby = (at for each in harmless for at in each.finditer(text, max(0, span[0] - 80), span[1] + 80))
    return any(at.start() < span[1] and span[0] < at.end() for at in nearby)


@cache
def _shipped() -> list[tuple[Label, str]]:
    lines = (line.split(" ", 1) for line in SHIPPED.read_text("utf-8").splitlines() if line[:1].isalpha())
    return _patterns((Label.parse(label), phrase) for label, phrase in lines)


def _patterns(phrases: Iterable[tuple[Label, str]]) -> list[tuple[Label, str]]:
    by_label = defaultdict(list)
    for label, phrase in phrases:
        by_label[label].append(phrase)
    return [
        (label, _pattern(alike[at : at + AT_ONCE]))
        for label, alike in by_label.items()
        for at in range(0, len(alike), AT_ONCE)
    ]


@cache
def _exact(pattern: str) -> re.Pattern[str]:
    """From the start of a word to the end of one. "12 kms" is a distance."""
    bounded = pattern.replace("]+", "]{1,30}").replace("]*", "]{0,6}")  # or a long run would take for ever
    return re.compile(rf"(?<![a-z0-9]){OPENING}(?!(?<=\d )kms)(?:{bounded})(?![a-z0-9])")


def _pattern(phrases: Sequence[str]) -> str:
    def letters(run: re.Match[str]) -> str:
        if run[1] in "(|)":
            return run[0].replace("(", "(?:")
        letter = f"[{re.escape(run[1] + STAND_INS.get(run[1], ''))}]+{GAP}"
        # The second of a doubled letter may be left out, or spaced like the rest.
        return "" if run[1] == " " else letter + f"(?:{letter})?" * (len(run[0]) > 1)

    spelled = re.sub(
        rf"\b({'|'.join(SPELLINGS)})\b", lambda w: f"({w[0]}|{SPELLINGS[w[0]]})", "|".join(phrases)
    )
    return re.sub(r"(.)\1*", letters, spelled)


class _Plain(dict[int, str]):
    """One character for each, so that a match has the same place in the text as written."""

    def __missing__(self, code: int) -> str:
        base = unicodedata.normalize("NFKD", chr(code))[0].lower()[0]
        is_gap = base.isspace() or base in "'’‘`" or unicodedata.category(base) in ("Mn", "Cf")
        self[code] = " " if is_gap else LOOK_ALIKES.get(base, base)
        return self[code]


_PLAIN = _Plain()
