"""Threads, worker processes, progress bars and the version."""
