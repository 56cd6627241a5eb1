"""Watching a network learn: a run's moments, their pictures, and the page that shows them.

The playground and ``fit(record=…)`` share it. Read ``examples``, ``monitor``, then ``timeline``.
"""
