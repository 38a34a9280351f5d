import random
import tracemalloc
import zipfile
import zlib

import pytest
from inflate64 import Deflater

from warehouse.errors import InputError
from warehouse.sources.files.deflate64 import DEFLATE64
from warehouse.sources.files.source import FileBytes
from warehouse.sources.files.table import open_table

# The run at the start is one long match, which plain Deflate reads otherwise.
NOTES = ["a"] * 5000 + [random.Random(n).randbytes(20).hex() for n in range(1000)]
TABLE = "\n".join(["note", *NOTES, ""]).encode()


def write_zip(path, content):
    deflater = Deflater()
    packed = deflater.deflate(content) + deflater.flush()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("ação/a.csv", packed)
        [info] = archive.infolist()
        info.compress_type, info.file_size, info.CRC = DEFLATE64, len(content), zlib.crc32(content)
    return packed


def test_a_table_is_read_from_a_deflate64_zip(tmp_path):
    packed = write_zip(tmp_path / "a.zip", TABLE)
    assert zlib.decompress(packed, wbits=-15) != TABLE
    assert open_table(tmp_path / "a.zip", "a.zip").read()["note"].to_pylist() == NOTES


@pytest.mark.parametrize("at", [45, 60, 5000, -200])
def test_damage_is_refused(tmp_path, at):
    write_zip(path := tmp_path / "a.zip", TABLE)
    content = bytearray(path.read_bytes())
    content[at] ^= 0x55
    path.write_bytes(content)
    with pytest.raises(InputError, match="corrupt"):
        open_table(path, "a.zip").read()


def test_a_member_is_streamed_and_leaves_nothing_in_memory(tmp_path):
    content = random.Random(0).randbytes(4_000_000).hex().encode()
    write_zip(tmp_path / "a.zip", content)
    tracemalloc.start()
    size = sum(map(len, FileBytes(tmp_path / "a.zip", "a.zip", "ação/a.csv").utf8_blocks(2**16)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size == len(content)
    assert peak < 2_000_000
