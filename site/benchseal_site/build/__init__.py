"""From bundles to a folder of static files."""
