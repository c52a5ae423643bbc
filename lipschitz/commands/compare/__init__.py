"""`lipschitz compare`: writes an experiment that suits some data and a time, and runs it."""
