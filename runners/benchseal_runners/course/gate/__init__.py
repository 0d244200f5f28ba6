"""A repository's daily check that its lessons claim no more than their evidence allows."""
