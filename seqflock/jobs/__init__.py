"""The Flink graph, its Kafka source and sink, jars, and the local broker."""
