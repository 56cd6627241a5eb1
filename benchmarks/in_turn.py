"""Comparing calls in one process, on a machine whose speed drifts."""

from time import perf_counter

from harness.timing import best_seconds


def best_in_turn(calls, seconds):
    """The quickest time of each. They take turns, so that a slow spell hits them all."""
    rounds, end = [], None
    while len(rounds) < 3 or perf_counter() < end:
        rounds.append([best_seconds(call, 0, least=1) for call in calls])
        end = end or perf_counter() + seconds  # the first round also compiles
    return list(map(min, zip(*rounds, strict=True)))
