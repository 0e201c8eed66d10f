"""The Flink job: its specification and graph, the ways to launch it, and resuming and supervising it."""
