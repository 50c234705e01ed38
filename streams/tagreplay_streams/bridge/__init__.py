"""From topics that someone else owns to the `events` topic."""
