import random
from collections import Counter
from itertools import combinations, pairwise

from models.conditions.split import UNUSED, assign_splits, near_duplicates, wording_key, words


def invented(count, seed=0, length=20):
    chance = random.Random(seed)
    return [" ".join(f"w{chance.randrange(3000)}" for _ in range(length)) for _ in range(count)]


def keyed(texts):
    return {wording_key(text): text for text in texts}


def test_case_spacing_and_punctuation_make_no_new_text():
    assert wording_key("It rains,  again!") == wording_key("it rains\r\nagain") != wording_key("it rains")
    assert wording_key("🙂") != wording_key("🙁")


def test_near_duplicates_match_a_comparison_of_all_pairs():
    texts = invented(120)
    texts += [f"{text} and more" for text in texts[:30]] + [f"new {text[6:]}" for text in texts[20:50]]
    sets = [{*words(text), *pairwise(words(text))} for text in texts]
    pairs = combinations(range(len(texts)), 2)
    slow = [(a, b) for a, b in pairs if len(sets[a] & sets[b]) >= 0.6 * len(sets[a] | sets[b])]
    assert len(slow) == 70
    assert near_duplicates(texts) == slow


def test_relatives_share_a_side():
    originals, others = invented(400), invented(200, seed=1)
    authors = {wording_key(text): {f"author {at % 40}"} for at, text in enumerate(others)}
    splits, _ = assign_splits(keyed([*originals, *(f"{t} too" for t in originals), *others]), authors, {})
    assert all(splits[wording_key(text)] == splits[wording_key(f"{text} too")] for text in originals)
    assert len({(*who, splits[key]) for key, who in authors.items()}) == 40
    assert 40 < Counter(splits[wording_key(text)] for text in originals)["test"] < 80


def test_a_text_keeps_its_side_as_the_corpus_grows():
    texts = invented(200)
    before, _ = assign_splits(keyed(texts), {}, {})
    after, _ = assign_splits(keyed([*texts, *(f"{t} too" for t in texts), *invented(50, 1)]), {}, before)
    assert before.items() <= after.items()
    assert all(after[wording_key(f"{text} too")] == before[wording_key(text)] for text in texts)


def test_a_text_that_would_join_two_sides_is_unused():
    texts = keyed(invented(3))
    a, b, bridge = texts
    authors = {a: {"x"}, b: {"y"}, bridge: {"x", "y"}}
    assert assign_splits(texts, authors, {a: "train", b: "test"})[0] == {
        a: "train",
        b: "test",
        bridge: UNUSED,
    }
