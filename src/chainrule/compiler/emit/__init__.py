"""From a plan to LLVM's text form. Nothing here makes a choice; the plan has made them all."""

from .driver import emit_module

__all__ = ["emit_module"]
