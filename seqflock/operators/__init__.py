"""The Flink functions, and their managed state."""
