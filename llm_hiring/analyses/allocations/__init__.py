"""The allocations made after the hiring game."""

from llm_hiring.analyses.allocations.analysis import AllocationEntropy

__all__ = ["AllocationEntropy"]
