"""From segments to sequences and windows."""
