"""Which samples train, validate and test, so that nothing leaks into the score."""
