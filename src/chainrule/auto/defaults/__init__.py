"""What ``train`` chooses by itself: the network, its hyperparameters and a threshold."""
