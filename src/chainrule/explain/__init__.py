"""The glass box: a trace of every value and gradient, worked sums, the page, lessons and a check.

Read in this order: ``passes``, ``trace``, ``derivation``, then ``page``.
"""

from .lessons import LESSONS, lesson_html
from .trace import Trace

__all__ = ["LESSONS", "Trace", "lesson_html"]
