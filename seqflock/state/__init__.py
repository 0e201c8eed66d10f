"""The stored format, and a group's snapshot and log in Flink managed state."""
