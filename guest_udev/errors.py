"""The exception that the command reports without a traceback."""


class Error(Exception):
    """An expected failure. Its message is one line, meant for the user."""
