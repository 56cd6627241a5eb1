"""What the speed benchmarks share: networks as plain data, and each library's way to run them."""
