"""Counts the words of survey answers and of LLM reasoning."""
