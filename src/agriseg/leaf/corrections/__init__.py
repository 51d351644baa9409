"""A person's corrections to measured photos: the edits, their LabelMe files, and tables that follow them."""
