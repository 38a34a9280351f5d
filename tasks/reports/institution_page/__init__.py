"""One institution's page: read from the release, put into words, and laid out."""
