def label(tags: list[str]) -> str:
    return ", ".join(set(tags))
