"""The jobs that seqflock's is measured against. Each answers a record whose key is "marker" with one record."""
