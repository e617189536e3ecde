"""Recordings and meetings written down: one conversation a file."""
