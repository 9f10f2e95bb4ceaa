"""Frozen result objects, with their tables and plots."""
