"""From a class map to a file for the sprayer."""
