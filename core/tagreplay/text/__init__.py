"""Tags and words: cleaning and stop words."""
