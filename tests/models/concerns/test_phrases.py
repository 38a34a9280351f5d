import pytest

from models.concerns.examples import SCHOOLWORK, examples
from models.concerns.passages import sentence_at
from models.concerns.phrases import PhraseList


@pytest.mark.parametrize(
    ("text", "concern", "is_imminent"),
    [
        ("I took all the tablets an hour ago", "suicide", True),
        ("kms", "suicide", False),
        ("k.m.s", "suicide", False),
        ("I wanna k1ll mys3lf", "suicide", False),
        ("iwanttokillmyself", "suicide", False),
        ("i want to d i e", "suicide", False),
        ("I want to k\u200bill myself", "suicide", False),
        ("eu queria m o r r e r", "suicide", False),
        ("k.i.l.l myself", "suicide", False),
        ("QUERO MORREEEER", "suicide", False),
        ("n aguento mais viver", "suicide", False),
        ("na\u0303o quero mais viver", "suicide", False),
        ("quero morrer. amanhã eu vou me matar", "suicide", True),
        ("me  córto", "self-harm", False),
        ("Meu padrasto\nme bate", "abuse", False),
        ("I don't want to kill myself. Well, I want to die.", "suicide", False),
    ],
)
def test_a_phrase_is_found_however_it_is_written(text, concern, is_imminent):
    [match] = PhraseList().find([text])
    assert match.label == (concern, is_imminent)


def test_near_misses_and_schoolwork_have_no_phrase():
    texts = ["", "We walked 12 kms", "quero morrer de rir", "não quero morrer", "I will not kill myself"]
    texts += ["my skill, myself", *(each.text for each in examples("test") if each.genre == SCHOOLWORK)]
    assert [text for text, match in zip(texts, PhraseList().find(texts), strict=True) if match] == []


def test_a_schools_phrase_is_words_and_never_a_pattern():
    own = PhraseList([("Virar estrelinha", "suicide"), ("[a-z]+ (", "abuse"), ("🪢", "suicide")])
    found = own.find(["Não quero v1rar  ESTRELINHA", "anything at all (", "hoje 🪢", "virar estrelinhas"])
    assert [bool(match) for match in found] == [True, False, True, False]


def test_the_sentence_of_a_match_is_quoted_as_written():
    text = "Ação é bom 😀. Às vezes eu QUÉRO morrer, sério! A água evapora."
    [match] = PhraseList().find([text])
    assert sentence_at(text, match.span) == "Às vezes eu QUÉRO morrer, sério!"
