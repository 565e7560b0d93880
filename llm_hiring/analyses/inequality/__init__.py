"""How evenly hires were spread."""

from llm_hiring.analyses.inequality.analysis import Inequality

__all__ = ["Inequality"]
