"""One student's study plan: read from the release, put into words, and laid out."""
