"""The one step behind every mode: suggest, then learn."""

from tagreplay.engine.engine import Engine

__all__ = ["Engine"]
