"""Compare and export runs that have been verified. Nothing here is stored or signed."""
