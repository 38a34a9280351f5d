"""The files of a registered recommender. Stored models hold them under these names."""

WEIGHTS, SUMMARY, ITEM_BANK = "tutor.safetensors", "summary.json", "catalogue.parquet"
