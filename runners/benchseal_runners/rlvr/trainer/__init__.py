"""The process that holds the model: the only code of the runner that imports torch and TRL."""
