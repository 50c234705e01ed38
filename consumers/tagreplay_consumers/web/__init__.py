"""The HTTP side of every command."""
