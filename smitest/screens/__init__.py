"""Many tests at once: a screen's pairs, families and rounds, and the subsets of some blocks."""
