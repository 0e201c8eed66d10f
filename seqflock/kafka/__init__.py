"""Kafka's clients and their security, the local broker, and the Java and jars that it runs on."""
