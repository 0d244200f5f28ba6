"""Keys, and the statements that they sign. On the trust path."""
