"""Constraints in a training loop that is not this package's."""
