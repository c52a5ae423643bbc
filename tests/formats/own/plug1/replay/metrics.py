import gin, lipschitz
print("metrics")
@gin.configurable
class Height(lipschitz.Metric):
    name = "height"
    def __init__(self, column: int = 1): self.column = column
    def __call__(self, real, generated): return float(generated[:, self.column].mean())
