"""Online evaluation: impressions, clicks and arms."""
