"""How Lipschitz a critic really is: between a slope that was found and a bound that holds."""
