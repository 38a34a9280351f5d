"""What a workspace keeps: steps' outputs, the ledger and releases."""
