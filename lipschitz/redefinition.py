"""Lets a `@gin.configurable` be defined again, as it is each time that its cell is run."""


def allow() -> None:
    """Gin would refuse a second class of one name. It does not need TensorFlow."""
    import gin

    gin.enter_interactive_mode()
