"""From single readings to sequences, sessions and windows, by their own times."""
