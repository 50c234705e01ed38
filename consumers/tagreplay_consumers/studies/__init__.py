"""The offline protocols of the literature, and their reports."""
