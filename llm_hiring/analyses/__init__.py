"""Each module here adds one key, its own name, to `summary.json`.

A module has `summarise(run) -> dict | list | None`, and returns None where it does not apply.
NumPy numbers are fine, and NaN becomes null. `llm_hiring.report` says how to show the result.
"""
