"""Running compiled code: memory, threads, the cache of code, and a network's programs."""
