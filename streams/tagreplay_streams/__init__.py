"""Running the engine over durable state."""
