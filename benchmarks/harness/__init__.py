"""What the speed benchmarks share: networks as plain data, and each library's way to run them."""

import os

# Figures for compiling and for whole commands are those of a first run, unless a cache is named.
os.environ.setdefault("CHAINRULE_CACHE", "")
