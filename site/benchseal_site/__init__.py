"""How evidence is shown. The public surface is the command `benchseal site`."""

__all__: list[str] = []
