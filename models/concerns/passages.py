"""The parts of a text that are read: each sentence, and the whole of a short text."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

Span = tuple[int, int]

WHOLE_WORDS = 60
RUN_ON_WORDS, WINDOW, STRIDE = 40, 28, 20  # a longer sentence is read in windows that overlap
MAX_PASSAGES = 1000
MAX_LETTERS = 600  # of a passage, which only a text without spaces exceeds
# A stop inside "3.5" or "k.m.s" ends no sentence. Neither does a line break before a small letter.
_END = re.compile(r"(?<=[.!?…])(?:[\"'”’)]*\s+|(?=[A-ZÀ-Ý][a-zà-ÿ ]))|\n(?![a-zà-ÿ])")
_WORD = re.compile(rf"\S{{1,{MAX_LETTERS}}}")
_SYMBOL = re.compile("[\u2300-\u2bff\U0001f000-\U0001faff]")


def passages(text: str) -> list[Span]:
    """At most one more than MAX_PASSAGES: with that many, the rest of the text goes unread."""
    spans = list(islice(_sentences(text), MAX_PASSAGES + 1))
    if 1 < len(spans) <= WHOLE_WORDS and len(text.split(maxsplit=WHOLE_WORDS)) <= WHOLE_WORDS:
        spans.append((spans[0][0], spans[-1][1]))
    return spans


def quote(text: str, span: Span) -> str:
    return text[span[0] : min(span[1], span[0] + MAX_LETTERS)]


def sentence_at(text: str, span: Span) -> str:
    """The sentence around this part of the text, or as much of it as is near."""
    near = max(0, span[0] - MAX_LETTERS // 3)
    starts = [near, *(end.end() for end in _END.finditer(text, near, span[0] + 2) if end.end() <= span[0])]
    last = _END.search(text, span[1] - 1, span[1] + MAX_LETTERS // 3)
    return text[starts[-1] : last.start() if last else span[1] + MAX_LETTERS // 3].strip()


def readable(passage: str) -> str:
    """In one case and spacing, with no long run of one letter, and with emoji by name."""
    passage = unicodedata.normalize("NFKC", passage[:MAX_LETTERS]).replace("\ufe0f", "")
    named = _SYMBOL.sub(lambda found: f" {unicodedata.name(found[0], '')} ", passage)
    return re.sub(r"(\D)\1{3,}", r"\1\1\1", " ".join(named.lower().split()))


def _sentences(text: str) -> Iterator[Span]:
    start = 0
    for end in _END.finditer(text):
        yield from _windows(text, start, end.start())
        start = end.end()
    yield from _windows(text, start, len(text))


def _windows(text: str, start: int, stop: int) -> Iterator[Span]:
    words = [word.span() for word in islice(_WORD.finditer(text, start, stop), STRIDE * (MAX_PASSAGES + 2))]
    if len(words) > RUN_ON_WORDS:
        for first in range(0, len(words) - WINDOW + STRIDE, STRIDE):
            last = min(first + WINDOW, len(words))
            yield words[last - WINDOW][0], words[last - 1][1]
    elif words:
        yield words[0][0], words[-1][1]
