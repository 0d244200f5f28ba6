"""Aider's environment, with its locks."""
