"""Keys, and the statements that they sign."""
