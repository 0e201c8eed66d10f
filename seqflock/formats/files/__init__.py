"""The readers of data sets and tables."""
