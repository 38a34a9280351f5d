"""Tell what INEP ships for people to read from what is meant as data."""

import re
import string

from warehouse.sources.files.source import FileBytes, decode
from warehouse.sources.inbox import InboxFile

# A format that only data comes in, or a name that INEP gives its data.
_DATA = re.compile(
    r"\.(csv|tsv|gz|zip|parquet|jsonl)$|/((micro)?dados_enem|itens_prova|resultados)_\d{4}\.\w+$",
    re.IGNORECASE,
)
# Dictionaries, input scripts and read-me files list the columns' names, and so would pass for tables.
_DOCUMENTATION = re.compile(
    r"/(dicion|leia.?me|provas.e.gabaritos|inputs/input_)|(dicion|leia.?me)[^/]*$|\.(r|sas|sps)$",
    re.IGNORECASE,
)
_HEAD_BYTES = 2**16
_LONGEST_WORD = 25


def is_documentation(file: InboxFile) -> bool:
    """By its name or INEP's folder for it or, wherever it lies, by being prose, as a paper read aloud is."""
    if _DATA.search(file.name):
        return False
    return bool(_DOCUMENTATION.search(file.name)) or _is_prose(FileBytes(file.path, file.name, file.member))


def _is_prose(source: FileBytes) -> bool:
    """Whether most of the text is words between spaces. A table's cells are joined by separators."""
    runs = re.split(r"[ \r\n]+", decode(source.head(_HEAD_BYTES)))
    words = [run for run in runs if len(run) <= _LONGEST_WORD and run.strip(string.punctuation).isalpha()]
    return 2 * sum(map(len, words)) > sum(map(len, runs))
