"""Permutation moments of sums over pairs of rows, and the gamma laws that they give."""
