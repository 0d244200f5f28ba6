"""Escaped HTML: markup, tables, charts and badges. Nothing here knows a run."""
