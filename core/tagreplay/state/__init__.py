"""What is stored, and the caches before it."""
