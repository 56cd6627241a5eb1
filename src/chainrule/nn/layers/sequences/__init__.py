"""Layers for sequences, which have shape (steps, width)."""
