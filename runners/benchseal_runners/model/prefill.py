"""Make a reply begin with given text."""

from benchseal.protocols.shared.replies import OPEN


def left_to_write(prompt: str, reply: str) -> str:
    """Give the part of a reply that follows a prompt, whose template may have opened the thinking."""
    return reply.removeprefix(OPEN) if prompt.rstrip().endswith(OPEN) else reply
