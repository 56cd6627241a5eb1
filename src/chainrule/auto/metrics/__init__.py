"""Scores and curves, from predictions and the truth."""
