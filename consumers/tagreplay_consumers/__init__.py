"""What is made of predictions: files, tables and metrics."""
