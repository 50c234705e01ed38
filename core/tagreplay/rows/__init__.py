"""Stored rows of integers that kernels read and change without returning to Python."""

from tagreplay.rows.cache import Rows

__all__ = ["Rows"]
