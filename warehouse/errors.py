"""The one kind of error that users are meant to read."""


class InputError(Exception):
    """Something a person must put right, so it is never retried.

    Its text reaches the terminal, the ledger and Prefect's records: it names files, lines and
    columns, and never quotes a student's words. Raise it `from None` over an error that might.
    """

    def __init__(self, where: str, cause: str, next_step: str) -> None:
        super().__init__(where, cause, next_step)
        self.where, self.cause, self.next_step = where, cause, next_step

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}\n{self.next_step}"
