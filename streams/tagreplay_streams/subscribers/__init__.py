"""Following the workers' topics from outside."""
