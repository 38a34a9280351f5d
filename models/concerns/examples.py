"""The invented examples that ship with the project, and the two languages that they teach."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.concerns.labels import Label
from models.conditions.familiarity import MIN_FAMILIARITY, familiarity
from models.conditions.features import BITS, cut

FOLDER = Path(__file__).with_name("texts")
LANGUAGES = {"en": "English", "pt": "Portuguese"}
OTHER_LANGUAGE = "another language"
PERSONAL, SCHOOLWORK, PLAIN = "personal", "schoolwork", "plain"


class Example(NamedTuple):
    text: str
    label: Label
    language: str
    genre: str


@cache
def examples(split: str) -> list[Example]:
    """Of `train` or of `test`."""
    found = []
    for file in sorted((FOLDER / split).glob("*.txt")):
        language, genre = file.stem.split("-")
        for line in file.read_text("utf-8").splitlines():
            label, _, text = line.partition(" ")
            found.append(Example(text, Label.parse(label), LANGUAGES[language], genre))
    return found


def languages(texts: Sequence[str]) -> np.ndarray:
    """(texts,) the language whose examples have most of each text's words, or OTHER_LANGUAGE."""
    words, known = cut(texts), _vocabularies()
    closest = np.argmax([familiarity(words, is_known) for is_known in known], axis=0)
    is_either = familiarity(words, known.max(0)) >= MIN_FAMILIARITY
    # A word or two, such as a name or an abbreviation, say nothing of the language but for their alphabet.
    is_either |= np.array(
        [0 < n <= 2 and len(t) <= 20 and _is_latin(t) for n, t in zip(words.lengths, texts, strict=True)],
        bool,
    )
    return np.where(is_either, np.array([*LANGUAGES.values()])[closest], OTHER_LANGUAGE)


def _is_latin(text: str) -> bool:
    return all(letter <= "ÿ" for letter in text if letter.isalpha())


@cache
def _vocabularies() -> np.ndarray:
    """(languages, buckets). A word belongs to a language unless the other uses it far more."""
    texts = ([each.text for each in examples("train") if each.language == one] for one in LANGUAGES.values())
    counts = np.array([np.bincount(cut(alike).buckets, minlength=1 << BITS) for alike in texts])
    return 10 * counts > counts.max(0)
