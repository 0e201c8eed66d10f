"""Decoding records and files into the engine's columns."""
