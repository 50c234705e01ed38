"""Request logs: their fields, users and routes."""
