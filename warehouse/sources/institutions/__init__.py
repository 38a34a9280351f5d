"""A study's design, indicators and judgements."""
