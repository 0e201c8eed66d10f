"""From raw records to results: decoding, assembly, one group's processing, the Flink function."""
