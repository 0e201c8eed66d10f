"""The two methods, as plain Python objects that know no Flink or Kafka."""
