"""Every table and view, declared once."""
