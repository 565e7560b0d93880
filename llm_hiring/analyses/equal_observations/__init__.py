"""The control for how much each agent has seen."""
