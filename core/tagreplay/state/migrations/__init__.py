"""Bringing a state of an earlier format up to date."""
