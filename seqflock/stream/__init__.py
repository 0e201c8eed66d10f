"""The engine: columns of events or segments in, results out. It knows no Flink, Kafka or file format."""
