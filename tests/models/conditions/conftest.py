import pytest

from models.conditions.split import words
from trilha.simulate.texts import labelled_texts


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    """A tiny untrained BERT whose window is shorter than most texts."""
    transformers = pytest.importorskip("transformers")
    transformers.set_seed(0)
    folder = tmp_path_factory.mktemp("encoder")
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    vocabulary += sorted({word for text, _ in labelled_texts() for word in words(text)})
    transformers.BertTokenizer({word: at for at, word in enumerate(vocabulary)}).save_pretrained(folder)
    shape = {"hidden_size": 128, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=len(vocabulary), max_position_embeddings=34, **shape)
    model = transformers.BertModel(config)
    # Training leaves the word vectors alone, so they must stand out from the positions' from the start.
    model.get_input_embeddings().weight.data *= 20
    model.save_pretrained(folder)
    return folder
