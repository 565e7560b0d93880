"""How the replies were read, and what the calls cost."""

from llm_hiring.analyses.audit.analysis import Audit

__all__ = ["Audit"]
