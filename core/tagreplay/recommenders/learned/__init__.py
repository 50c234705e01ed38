"""A ranker that is trained online on the evidence of every source."""
