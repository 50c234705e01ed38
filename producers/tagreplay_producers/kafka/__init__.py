"""Kafka clients, and publishing events through them."""
