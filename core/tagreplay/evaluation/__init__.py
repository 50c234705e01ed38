"""Scoring predictions: metrics, running totals and curves."""
