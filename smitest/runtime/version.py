"""The version of the package, which summaries and checkpoints state."""

VERSION = "0.2.0"
