"""Labelled data in the formats that tools export, read as one sample type."""
