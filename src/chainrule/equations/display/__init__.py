"""Equations for people to read: as text, as LaTeX, and between whole tensors."""
