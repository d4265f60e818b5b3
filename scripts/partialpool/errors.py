"""Failures that users can mend. They are shown as one message, never as a traceback."""


class UserError(Exception):
    """The message says what is wrong, where, and how to cure it."""
