"""What many tests share: random networks, and the truths that results are held to."""
