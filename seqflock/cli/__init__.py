"""The commands, the live view and the report."""
