"""Fetching, verifying and assigning weights."""
