"""How evenly hires were spread."""
