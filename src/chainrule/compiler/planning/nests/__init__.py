"""From a kernel to a loop nest: flat buffers, then lanes and register tiles, then loop order."""

from .planner import NestPlanner

__all__ = ["NestPlanner"]
