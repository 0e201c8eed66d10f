"""File readers, process generators and replay into Kafka."""
