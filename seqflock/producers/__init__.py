"""Replaying files, and generating streams."""
