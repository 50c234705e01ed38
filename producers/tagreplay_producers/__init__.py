"""From files and logs to events in time order."""
