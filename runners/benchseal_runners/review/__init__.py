"""Check every link of a bundle that this machine can, on one sample, and give one verdict."""
