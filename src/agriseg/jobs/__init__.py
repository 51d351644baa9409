"""Batches: finding inputs, running them here or on a cluster, resuming, and writing results whole."""
