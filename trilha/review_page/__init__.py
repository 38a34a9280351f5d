"""The page where counsellors work the queue."""
