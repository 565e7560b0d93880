"""The allocations made after the hiring game."""
