"""The sentence encoder's files, which belong to the installation. Only `fetch` connects."""

import os
import shutil
import sys
import tempfile
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING

import models.concerns
from warehouse.errors import InputError
from warehouse.sources.inbox import checksum

if TYPE_CHECKING:
    from models.concerns.encoder import SentenceEncoder

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
CHECKSUMS = {
    "config.json": "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e",
    "tokenizer.json": "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
    "model.safetensors": "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b",
}
CHECKSUM = CHECKSUMS["model.safetensors"]
FETCH = "Type `trilha fetch-encoder`."


def folder() -> Path:
    return Path(os.environ.get("TRILHA_ENCODER") or Path(sys.prefix, "share/trilha/encoder"))


def is_installed() -> bool:
    return all(os.access(folder() / name, os.R_OK) for name in CHECKSUMS)


@cache
def shipped_checksum(pattern: str = "texts/*/*.txt") -> str:
    """Of the examples, or other files of the package: a step's fingerprint sees only code."""
    files = sorted(Path(models.concerns.__file__).parent.glob(pattern))
    return sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def open_encoder(wanted: str = CHECKSUM) -> "SentenceEncoder":
    """`wanted` is the checksum of the one that a model was trained on."""
    if not is_installed():
        raise InputError(str(folder()), "the sentence encoder is not installed here.", FETCH)
    return _verified(folder(), wanted)


def fetch(source: Path | None = None) -> None:
    """From the Hugging Face hub, or from a folder that holds the same files."""
    target = folder()
    os.umask(0o022)
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target) as scratch:
        for name, expected in CHECKSUMS.items():
            if (target / name).exists() and checksum(target / name) == expected:
                continue
            file = _obtain(name, source, Path(scratch))
            if checksum(file) != expected:
                raise InputError(
                    name, f"it is not the file of {NAME}.", "Check where it came from, and try again."
                )
            file.chmod(0o644)
            file.replace(target / name)
        if not _example_vectors(target).exists():
            from safetensors.torch import save_file

            from models.concerns.training import example_passages

            made = Path(scratch, "examples")
            save_file({"vectors": open_encoder().embed(example_passages())}, made)
            made.chmod(0o644)
            for outdated in target.glob("examples-*"):
                outdated.unlink()
            made.replace(_example_vectors(target))


def recall_examples(encoder: "SentenceEncoder") -> None:
    """Every workspace trains on the same examples, so `fetch` has read them once for all."""
    from safetensors.torch import load_file

    from models.concerns.training import example_passages

    if not encoder.remembered and (file := _example_vectors(folder())).exists():
        encoder.remembered = dict(zip(example_passages(), load_file(file)["vectors"], strict=True))


def _example_vectors(place: Path) -> Path:
    from models.concerns.encoder import LAYERS
    from models.concerns.training import example_passages

    return (
        place / f"examples-{sha256(repr((LAYERS, example_passages())).encode()).hexdigest()[:16]}.safetensors"
    )


def _obtain(name: str, source: Path | None, into: Path) -> Path:
    import httpx
    from huggingface_hub import hf_hub_download

    try:
        if source:
            return Path(shutil.copyfile(source / name, into / name))
        return Path(hf_hub_download(NAME, name, revision=REVISION, local_dir=into, token=False))
    except (OSError, httpx.HTTPError) as error:
        step = f"Try again, or copy {', '.join(CHECKSUMS)} of that model to a folder and name it with --from."
        cause = f"{name} could not be fetched: {str(error).strip().splitlines()[0]}"
        raise InputError(NAME, cause, step) from None


@cache
def _verified(place: Path, wanted: str) -> "SentenceEncoder":
    from models.concerns.encoder import SentenceEncoder

    for name, expected in (CHECKSUMS | {"model.safetensors": wanted}).items():
        if checksum(place / name) != expected:
            raise InputError(str(place / name), "it is damaged, or another encoder's.", FETCH)
    return SentenceEncoder(place)
