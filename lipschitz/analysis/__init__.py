"""From stored runs to findings: estimates, tests and signs of trouble. It draws nothing."""
