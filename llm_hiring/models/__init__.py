"""From an observation to a model call, and from its reply to a choice."""
