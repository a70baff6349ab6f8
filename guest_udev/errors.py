"""The tool's one kind of error."""


class Error(Exception):
    """A failure that one line explains."""
