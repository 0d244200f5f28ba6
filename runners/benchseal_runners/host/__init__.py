"""This machine: its cache, downloads, conda environments, child processes and description."""
