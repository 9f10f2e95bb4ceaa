"""The steps between the public functions and the engine, which several of them share."""
