"""Results as files, tables and metrics."""
