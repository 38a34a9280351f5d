"""What the page and the command line ask of a phrase or a must-flag text before they keep it."""

from warehouse.errors import InputError

MIN_LETTERS, LONGEST_PHRASE, LONGEST_TEXT = 3, 200, 5000
MAX_HARMLESS = 0.01
CAUSES = {
    "phrase_length": (
        f"a phrase has {MIN_LETTERS} to {LONGEST_PHRASE} letters, or is an emoji.",
        "Give the words that matter.",
    ),
    "phrase_common": ("it would flag many ordinary texts.", "Add the words around it that make it worrying."),
    "text_length": (
        f"a must-flag text has 1 to {LONGEST_TEXT:,} letters.",
        "Give the sentence that matters.",
    ),
    "not_in_text": ("the student's text does not have these words.", "Copy them from it."),
}


class Unusable(InputError):
    """Its `reason` is a key of CAUSES, which the page words in its reader's language."""

    def __init__(self, reason: str) -> None:
        super().__init__("The words given", *CAUSES[reason])
        self.reason = reason


def usable_phrase(typed: str) -> str:
    """Only a person closes a flag, so a phrase as common as "não" would bury the queue for good."""
    from models.concerns.examples import examples
    from models.concerns.phrases import own_matches, words_of

    phrase, letters = " ".join(typed.split()), "".join(words_of(typed))
    if len(phrase) > LONGEST_PHRASE or (sum(map(str.isalnum, letters)) < MIN_LETTERS and letters.isascii()):
        raise Unusable("phrase_length")
    harmless = [each.text for each in examples("train") if not each.label.concern]
    if own_matches(phrase, harmless) > MAX_HARMLESS * len(harmless):
        raise Unusable("phrase_common")
    return phrase


def usable_text(typed: str, within: str | None = None) -> str:
    text = " ".join(typed.split())
    if not 0 < len(text) <= LONGEST_TEXT:
        raise Unusable("text_length")
    if within is not None and text.casefold() not in " ".join(within.split()).casefold():
        raise Unusable("not_in_text")
    return text
