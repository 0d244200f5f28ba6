"""Write a bundle, and keep secrets out of it."""
