"""Random changes of all that the critic sees in training."""
