"""Layers joined into a network: their wiring, its equations, and its summary."""
