"""The commands that produce or replay evidence."""
