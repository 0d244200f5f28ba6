"""What evidence is, and how it is checked."""
