"""Many runs in one table for each suite: `tables` ranks them, and `wording` puts that in words."""
