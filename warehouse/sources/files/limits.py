"""How large a file may be. Each limit is far above real use; past it a file is refused at once."""

ROWS = 200_000_000
COLUMNS = 20_000
ROW_BYTES = 4 * 2**20
UNPACKED_BYTES = 32 * 2**30
# Workbooks, JSON Lines and packed Parquet cannot be streamed, so they are held in memory.
IN_MEMORY_BYTES = 2 * 2**30
SHEET_CELLS = 100_000_000
SETTINGS_BYTES = 2**20
BAD_ROW_SHARE = 0.05


def size(count: int) -> str:
    return f"{count / 2**30:g} GB" if count >= 2**30 else f"{count / 2**20:g} MB"
