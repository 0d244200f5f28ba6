"""Reading `benchseal.toml` and `--set` into the settings of every runner, and listing those settings."""
