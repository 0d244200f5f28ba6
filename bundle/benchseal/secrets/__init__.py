"""The one secret scanner. It imports nothing else of benchseal, so that every layer can use it."""
