"""Putting events in time order, without repeats."""
