"""Numba kernels: arrays in, arrays out, with no pandas, randomness or validation."""
