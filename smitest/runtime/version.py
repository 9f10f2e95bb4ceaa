"""The version of the package, which summaries and checkpoints state."""

VERSION = "0.3.0"
