"""The viewer of prompts and replies."""
