"""Who took part, and the regressions that adjust for it."""
