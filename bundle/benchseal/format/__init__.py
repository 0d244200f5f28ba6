"""What a run folder holds: its paths, record types, claims and limits. On the trust path."""
