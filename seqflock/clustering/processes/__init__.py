"""Clustering sequences by the process that generates them, after Khaleghi et al."""
