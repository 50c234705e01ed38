"""From settings to the parts that commands share."""
