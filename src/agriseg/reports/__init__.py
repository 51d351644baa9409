"""HTML pages and tables, from plain data."""
