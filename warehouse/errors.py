"""Errors that users are meant to read, and any other error turned into one."""

import errno
import traceback
from pathlib import Path

TRANSIENT_ERRNOS = (errno.EIO, errno.ESTALE, errno.EAGAIN, errno.EBUSY, errno.ETIMEDOUT, errno.ECONNRESET)


class InputError(Exception):
    """Something a person must put right, so it is not retried.

    Its text reaches the terminal, the ledger and Prefect's records: it names files, lines and
    columns, and never quotes a student's words. Raise it `from None` over an error that might.
    """

    def __init__(self, where: str, cause: str, next_step: str) -> None:
        super().__init__(where, cause, next_step)
        self.where, self.cause, self.next_step = where, cause, next_step

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}\n{self.next_step}"


class TransientError(InputError):
    """A fault of a disk or a server, which may pass by itself. It is retried before anyone is told."""


def unreadable(name: str, error: OSError) -> InputError:
    kind = TransientError if error.errno in TRANSIENT_ERRNOS else InputError
    cause = f"it cannot be read ({error.strerror or 'damaged'})."
    return kind(name, cause, "Check the file and its permissions, and run again.")


def explain(error: Exception, where: str, is_private: bool = True) -> InputError:
    """Any error as a message. Libraries quote values, so a private error shows only its place."""
    import duckdb

    if isinstance(error, InputError):
        return error
    number = getattr(error, "errno", None)
    # DuckDB and SQLite say so only in words.
    if (
        number in (errno.ENOSPC, errno.EDQUOT)
        or "No space left" in str(error)
        or "disk is full" in str(error)
    ):
        return InputError(where, "the disk is full.", "Free some space and run again.")
    frames = traceback.extract_tb(error.__traceback__)[-8:]
    trail = " > ".join(f"{'/'.join(Path(frame.filename).parts[-2:])}:{frame.lineno}" for frame in frames)
    cause = f"{type(error).__name__}{'' if is_private else f': {error}'} (at {trail})."
    if number in TRANSIENT_ERRNOS or isinstance(error, duckdb.IOException):
        return TransientError(where, cause, "Reading or writing failed. Check the disk, and run again.")
    return InputError(where, cause, "Run again. If it fails the same way, report this as a fault in Trilha.")
