"""Many tests at once: their pairs, the families that share a null, and the rounds of resampling."""
