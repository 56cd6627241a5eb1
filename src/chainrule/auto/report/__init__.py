"""One offline page about how a model does on some data."""

from .page import write_report

__all__ = ["write_report"]
