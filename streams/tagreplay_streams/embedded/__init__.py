"""The pipeline in one process: replays and the live backend."""
