"""The commands that run on Kafka."""
