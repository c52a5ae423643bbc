"""What runs a traced loop and holds its variables: TensorFlow itself, or JAX."""
