"""Showing text that others wrote."""


def printable(text: str) -> str:
    """Escape what could control a terminal or forge a line in a log."""
    return ''.join(
        character if character.isprintable() else ascii(character)[1:-1]
        for character in text
    )
