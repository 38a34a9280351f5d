"""Zip members packed with Deflate64, as Windows packs large files. `zipfile` lacks that method."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from inflate64 import Inflater

DEFLATE64 = 9
_BLOCK_BYTES = 2**14  # a block is inflated whole, and can grow twenty-thousandfold


def open_deflate64(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> io.BufferedReader:
    return io.BufferedReader(_Stream(_inflated(archive, info)))


def _inflated(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Iterator[bytes]:
    # Described as stored, and without a checksum, the member comes out of the archive still packed.
    stored = zipfile.ZipInfo(info.orig_filename)
    stored.header_offset, stored.flag_bits = info.header_offset, info.flag_bits
    stored.file_size = stored.compress_size = info.compress_size
    # The inflater never frees a buffer that it was given, so it is given the same one every time.
    inflater, buffer, checksum = Inflater(), memoryview(bytearray(_BLOCK_BYTES)), 0
    with archive.open(stored) as packed:
        while block := packed.read(_BLOCK_BYTES):
            buffer[: len(block)] = block
            try:
                block = inflater.inflate(buffer if len(block) == _BLOCK_BYTES else block)
            except ValueError as error:
                raise zipfile.BadZipFile from error
            checksum = zlib.crc32(block, checksum)
            yield block
    if checksum != info.CRC:
        raise zipfile.BadZipFile


class _Stream(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._rest = filter(None, blocks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, target: Any) -> int:
        rest = self._rest or memoryview(next(self._blocks, b""))
        count = min(len(target), len(rest))
        target[:count], self._rest = rest[:count], rest[count:]
        return count
