"""Regression anchors: the user's own tasks, for those who change an agent's harness."""
