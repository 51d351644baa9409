"""Networks × seeds on one split: the runs, their stored results, and the tables made from those."""
