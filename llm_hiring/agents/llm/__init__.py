"""A language model in a seat, and its prompts."""
