"""The one error that the sandbox reports to its user."""


class SandboxError(Exception):
    """Something failed; the message says what, and needs no traceback."""
