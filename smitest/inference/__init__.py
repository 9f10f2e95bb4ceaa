"""Statistics, resampling schemes and nulls, and the engine that composes them."""
