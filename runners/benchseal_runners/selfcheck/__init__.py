"""The self-check: references must pass on this machine before a model is scored on it."""
