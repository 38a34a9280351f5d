"""Table declarations, readers, the store, the ledger and releases."""
