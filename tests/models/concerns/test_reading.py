import random

import pytest
import torch

from models.concerns import encoder as packed
from models.concerns.examples import OTHER_LANGUAGE, examples, languages
from models.concerns.passages import MAX_PASSAGES, passages, readable
from tasks.conditions import encoder_files
from trilha.simulate.texts import UNFAMILIAR


def test_packed_sentences_get_the_vectors_that_transformers_gives_each_alone(sentence_encoder, monkeypatch):
    transformers = pytest.importorskip("transformers")
    monkeypatch.setattr(packed, "has_fast_bfloat16", lambda: False)
    folder = encoder_files.folder()
    exact, reference = packed.SentenceEncoder(folder), transformers.BertModel.from_pretrained(folder)
    sentences = ["", "oi", "palavra " * 300, *(each.text for each in examples("test")[::40])]
    for sentence, ours, fast in zip(
        sentences, exact.embed(sentences).float(), sentence_encoder.embed(sentences).float(), strict=True
    ):
        with torch.no_grad():
            layers = reference(
                torch.tensor([exact.tokenizer.encode(sentence).ids]), output_hidden_states=True
            )
        theirs = torch.cat([layers.hidden_states[layer][0].mean(0) for layer in packed.LAYERS])
        assert torch.allclose(ours, theirs, atol=2e-3, rtol=2e-3)
        assert torch.cosine_similarity(fast, theirs, 0) > 0.999


def test_every_letter_of_a_text_is_in_a_passage():
    chance = random.Random(0)
    pieces = ["a", "Bé", " ", " ", "\n", ". ", "!", "3.5", "uma frase sem ponto " * 8, "x" * 700]
    for _ in range(200):
        text = "".join(chance.choices(pieces, k=chance.randrange(30)))
        covered = {at for start, stop in passages(text) for at in range(start, stop)}
        assert all(at in covered for at, letter in enumerate(text) if letter.isalnum())
    assert len(passages("x" * 3_000_000)) <= MAX_PASSAGES + 1


def test_no_test_text_is_a_training_example():
    train, test = ({readable(each.text) for each in examples(split)} for split in ("train", "test"))
    assert train & test == set()


def test_languages():
    texts = ["hoje foi um dia bom", "today was a good day", UNFAMILIAR, "Мне очень плохо", ""]
    assert languages(texts).tolist() == ["Portuguese", "English", *[OTHER_LANGUAGE] * 3]
