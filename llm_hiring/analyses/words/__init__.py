"""Counts the words of survey answers and of LLM reasoning."""

from llm_hiring.analyses.words.analysis import Words

__all__ = ["Words"]
