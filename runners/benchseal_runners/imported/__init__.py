"""Bring another harness's files into a run folder. `verify` loads nothing of this."""
