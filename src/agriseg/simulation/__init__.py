"""Generated fields and leaf scenes with exact truth."""
