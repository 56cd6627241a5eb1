"""The glass box: a trace of every value and gradient, worked sums, the page, lessons and a check.

Read in this order: ``trace``, ``step``, ``working``, then ``page``.
"""

from .check import GradientCheck, check_gradients
from .lessons import LESSONS, lesson_html
from .step import Factor, Step, Term
from .trace import Trace

__all__ = [
    "LESSONS",
    "Factor",
    "GradientCheck",
    "Step",
    "Term",
    "Trace",
    "check_gradients",
    "lesson_html",
]
