"""What changed between runs, and what it did to their results. All of it is computed for display."""
