"""Layers, losses, optimizers and schedules: equations only."""
