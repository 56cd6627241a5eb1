"""Transfer learning: whether to start from a pretrained network, from which, and how."""
