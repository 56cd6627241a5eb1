"""Masks, which give a class to each pixel of an image."""
