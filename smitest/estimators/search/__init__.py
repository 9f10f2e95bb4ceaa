"""Search for the slice that carries the dependence: scan many, and climb from the best."""
