"""The `tagreplay` command: settings and wiring only."""
