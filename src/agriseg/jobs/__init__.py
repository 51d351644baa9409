"""Batches: finding inputs, naming outputs, and writing them whole or not at all."""
