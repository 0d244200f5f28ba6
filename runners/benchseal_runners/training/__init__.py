"""What the runners that train have in common: the device, its faults, seeds and source hashes."""
