"""Which words drove one prediction, for any kind of model: leave out each word, and see what changes."""

import re

import numpy as np
from scipy.special import logit

from models.conditions.screener import PASSAGE, Screener, passages

LETTERS = 3000  # of a passage, which may have no spaces
WORD = re.compile(r"\w+(?:['’]\w+)*")


def driving_words(screener: Screener, text: str, labels: list[str]) -> list[tuple[str, float]]:
    """Each word and what it adds to the log odds of these labels, largest first.

    A long text is explained by its passage that most suggests them.
    """
    wanted = np.isin(screener.labels, labels)

    def log_odds(texts: list[str]) -> np.ndarray:
        return logit(screener.probabilities(texts)[:, wanted].sum(1).clip(1e-12, 1 - 1e-12))

    if len(text) > LETTERS or len(text.split()) > 2 * PASSAGE:
        parts = [
            part[at : at + LETTERS] for part in passages(text) for at in range(0, len(part), LETTERS)
        ] or [""]
        text = parts[log_odds(parts).argmax()]

    def without(word: str) -> str:
        return WORD.sub(lambda found: "" if found[0].casefold() == word else found[0], text)

    words = sorted({word.casefold() for word in WORD.findall(text)})
    whole, *hidden = log_odds([text, *map(without, words)])
    return sorted(
        ((word, float(whole - rest)) for word, rest in zip(words, hidden, strict=True)),
        key=lambda pair: -pair[1],
    )
