"""Labels each decision of the hiring game with the strategies that it fits."""
