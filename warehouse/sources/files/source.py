"""A file's bytes, whether it is plain, gzipped or inside a zip, and those bytes as text."""

import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, cast

from warehouse.errors import InputError, unreadable
from warehouse.sources.files import limits
from warehouse.sources.files.deflate64 import DEFLATE64, open_deflate64

TABLE_SUFFIXES = frozenset(
    {".csv", ".tsv", ".tab", ".txt", ".gz", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".jsonl", ".ndjson"}
)
ZIP, GZIP = b"PK\x03\x04", b"\x1f\x8b"
COPY_AGAIN = "Download or copy it again, wait until the copy has finished, and run again."
_LFS_POINTER = b"version https://git-lfs."
_WORKBOOK_PARTS = {"xl/workbook.xml", "content.xml"}


@dataclass(frozen=True)
class FileBytes:
    path: Path
    name: str
    member: str | None = None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The unpacked bytes as a stream. Damage met while reading it becomes an InputError."""
        with _refusing_damage(self.name), ExitStack() as stack:
            stream: io.BufferedReader | zipfile.ZipExtFile = stack.enter_context(self.path.open("rb"))
            if self.member is not None:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                info = archive.getinfo(self.member)
                self.check_size(info.file_size, limits.UNPACKED_BYTES)
                if info.flag_bits & 1:
                    raise InputError(
                        self.name, "the zip has a password.", "Unpack it, and put the table here."
                    )
                if info.compress_type == DEFLATE64:
                    stream = stack.enter_context(open_deflate64(archive, info))
                else:
                    stream = cast(zipfile.ZipExtFile, stack.enter_context(archive.open(info)))
            head = stream.peek(len(_LFS_POINTER))
            _refuse_pointer(head, self.name)
            is_gzip = head.startswith(GZIP)
            yield cast(IO[bytes], stack.enter_context(gzip.GzipFile(fileobj=stream)) if is_gzip else stream)

    def head(self, count: int) -> bytes:
        with self.open() as stream:
            return stream.read(count)

    def whole(self) -> bytes:
        content = bytearray()
        with self.open() as stream:
            while block := stream.read(2**24):
                content += block
                self.check_size(len(content), limits.IN_MEMORY_BYTES)
        return bytes(content)

    def utf8_blocks(self, count: int) -> Generator[bytes, None, None]:
        """The text in blocks of about `count` bytes, without a BOM. UTF-16 and UTF-32 become UTF-8."""
        with self.open() as stream:
            block = stream.read(count)
            wide = _wide_encoding(block, self.name)
            decoder = codecs.getincrementaldecoder(wide)() if wide else None
            total = 0
            while block:
                self.check_size(total + len(block), limits.UNPACKED_BYTES)
                text = decoder.decode(block).encode() if decoder else block
                yield text if total else text.removeprefix(codecs.BOM_UTF8)
                total += len(block)
                block = stream.read(count)
            if decoder:
                decoder.decode(b"", final=True)

    def check_size(self, count: int, limit: int) -> None:
        if count > limit:
            raise InputError(
                self.name,
                f"it holds more than {limits.size(limit)} once unpacked, the limit for this kind of file.",
                "Split it into several CSV files.",
            )


def members(path: Path, shown: str) -> list[str | None]:
    """The tables inside a zip, in name order; `[None]` for any other file, workbooks included."""
    with _refusing_damage(shown):
        with path.open("rb") as stream:
            head = stream.read(len(_LFS_POINTER))
        _refuse_pointer(head, shown)
        if not head.startswith(ZIP) and path.suffix.lower() != ".zip":
            return [None]
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    if _WORKBOOK_PARTS.intersection(names):
        return [None]
    return [name for name in sorted(set(names)) if _is_table(PurePosixPath(name))]


def decode(raw: bytes) -> str:
    """UTF-8, else Windows-1252. Decided cell by cell, because INEP's own files mix the two."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def _wide_encoding(head: bytes, name: str) -> str | None:
    """Which UTF-16 or UTF-32 a text is in; None when its separators are single bytes."""
    # A stray NUL proves nothing. In UTF-16, every ASCII character has one.
    if not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and head[:64].count(0) < 4:
        return None
    from charset_normalizer import from_bytes

    # A cut inside a character would rule the right encoding out, so the sample ends before a line end.
    sample = head[:4096]
    if (line_end := sample.rfind(b"\n")) > 4:
        sample = sample[: line_end - line_end % 4]
    wide = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
    best = from_bytes(sample, cp_isolation=wide, threshold=1.0, preemptive_behaviour=False).best()
    if best is None:
        raise InputError(
            name, "it is neither text nor a table.", "Save it as CSV, xlsx, Parquet or JSON Lines."
        )
    return best.encoding


def _refuse_pointer(head: bytes, name: str) -> None:
    if head.startswith(_LFS_POINTER):
        raise InputError(
            name,
            "the download is incomplete: this is a Git LFS pointer, not the file that it stands for.",
            "Type `git lfs pull` in the clone, or download the file itself, and copy it here again.",
        )


def _is_table(name: PurePosixPath) -> bool:
    stray = any(part.startswith((".", "~$", "__MACOSX")) for part in name.parts)
    return name.suffix.lower() in TABLE_SUFFIXES and not stray


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError):
        raise InputError(name, "the archive is corrupt or cut short.", COPY_AGAIN) from None
    except NotImplementedError:
        raise InputError(
            name, "the zip is packed by a method that cannot be read.", "Unpack it, and put the table here."
        ) from None
    except UnicodeError:
        raise InputError(name, "its text is damaged or cut short.", COPY_AGAIN) from None
    except OSError as error:
        raise unreadable(name, error) from None
