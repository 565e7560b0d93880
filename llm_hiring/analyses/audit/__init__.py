"""How the replies were read, and what the calls cost."""
