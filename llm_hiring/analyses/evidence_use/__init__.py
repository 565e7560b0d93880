"""Whether a model's choices followed the outcomes that it was shown."""
