"""Many runs in one table for each suite: `entrants` reads a run, `tables` ranks them, `wording` words it."""
