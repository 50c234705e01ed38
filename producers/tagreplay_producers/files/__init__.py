"""Reading files: their text, records and dates."""
