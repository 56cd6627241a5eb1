"""From images to masks: a U-Net, trained on crops and applied in tiles."""
