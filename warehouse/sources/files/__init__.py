"""The one path from any input file to rows."""
