"""How evidence is produced and replayed. Only the rewards in `benchseal_runners.ipo` are public."""

__all__: list[str] = []
