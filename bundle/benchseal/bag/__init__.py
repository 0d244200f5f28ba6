"""Read the BagIt bag around a run, from a zip or a folder. On the trust path."""
