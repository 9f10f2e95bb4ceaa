"""A population like a pilot study's, from which any number of rows can be drawn."""
