import numpy as np
import pytest

from models.conditions import features
from models.conditions.familiarity import familiarity

EVERYTHING = np.arange(features.BUCKETS + 1, dtype=np.int32)


def slow_features(text):
    words = text.split()
    found = {("word", word) for word in words} | {("opening", word) for word in words[:12]}
    found |= {("pair", *words[at : at + 2]) for at in range(len(words) - 1)}
    edged = [f" {word} " for word in words]
    return found | {
        ("fragment", w[at : at + n]) for w in edged for n in (3, 4, 5) for at in range(len(w) - n + 1)
    }


def test_shared_features_match_their_definition():
    random = np.random.default_rng(0)
    vocabulary = ["a", "an", "and", "sand", "sandy", "handy", "on", "no", "banana"]
    texts = [" ".join(random.choice(vocabulary, size)) for size in random.integers(0, 20, 40)]
    has, slow = features.present(features.cut(texts), EVERYTHING), list(map(slow_features, texts))
    assert (has @ has.T).toarray().tolist() == [[len(a & b) for b in slow] for a in slow]


@pytest.mark.parametrize("typed", ["NÃO, I don’t!", "na\u0303o\r\ni don't", "ｎａｏ i do\u200bnt 🙂"])
def test_spelling_that_does_not_change_a_word(typed):
    assert features.cut([typed]).hashes.tolist() == features.cut(["nao i dont"]).hashes.tolist()


def test_texts_without_words():
    assert features.cut(["", "?!", "a", "\x00\ud800", "b c"]).lengths.tolist() == [0, 0, 1, 0, 2]


def test_blocks_hold_every_text_once():
    texts = ["x" * size for size in (900, 1, 0, 30, 500, 10, 10, 10, 10, 10)]
    blocks = list(features.in_blocks(texts, 200))
    assert len(blocks) > 2
    assert [text for block in blocks for text in block] == texts


def test_an_unknown_everyday_word_weighs_more_than_an_unknown_name():
    is_known = np.zeros(1 << features.BITS, bool)
    is_known[features.cut(["hello there"]).buckets] = True
    found = familiarity(features.cut(["hello there", "hello Zelda", "hello quero", "morrer", ""]), is_known)
    assert found.tolist() == [1, 0.5, 0.1, 0, 0]
