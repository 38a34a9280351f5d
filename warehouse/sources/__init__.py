"""From a file in the inbox to rows."""
