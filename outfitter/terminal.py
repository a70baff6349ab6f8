"""Showing text that others wrote."""


def printable(text: str) -> str:
    """Escape the characters that a terminal would act on, or cannot show."""
    return ''.join(
        character if character.isprintable() else ascii(character)[1:-1]
        for character in text
    )
