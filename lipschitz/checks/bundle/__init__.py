"""An audit in one zip file, for a machine that has only JAX and NumPy."""
