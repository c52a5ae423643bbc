import gin, lipschitz, helper
@gin.configurable
class Mine(lipschitz.GradientPenalty):
    """Doc."""
    def __init__(self, weight: float = 1.0):
        super().__init__(weight * helper.K)
