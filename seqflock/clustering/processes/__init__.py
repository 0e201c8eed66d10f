"""Algorithms 1 and 2 of Khaleghi et al., and the word counts that they compare."""
