"""Labels each decision of the hiring game with the strategies that it fits."""

from llm_hiring.analyses.strategies.analysis import Strategies

__all__ = ["Strategies"]
