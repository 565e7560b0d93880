"""The functions that `llm_hiring` makes public."""
