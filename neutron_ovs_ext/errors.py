"""The errors that an operator can act on."""


class MetadataError(Exception):
    """The message says what is wrong, and needs no traceback."""
