"""Failures that users can mend. They are shown as one message, never as a traceback."""


class UserError(Exception):
    """The message says what is wrong, where, and how to cure it.

    `shareable` says the same without the contents of any row, for pages that may be mailed.
    `details` is what only the log has room for, such as every faulty row.
    """

    def __init__(self, message: str, shareable: str | None = None, details: str = "") -> None:
        super().__init__(message)
        self.shareable, self.details = shareable or message, details
