"""Failures that users can mend. They are shown as one message, never as a traceback."""

from typing import Any


class UserError(Exception):
    """The message says what is wrong, where, and how to cure it.

    `shareable` says the same without the contents of any row, for pages that may be mailed.
    `details` is what only the log has room for, such as every faulty row.
    """

    def __init__(self, message: str, shareable: str | None = None, details: str = "") -> None:
        super().__init__(message)
        self.shareable, self.details = shareable or message, details

    def detached(self) -> UserError:
        """A copy without the traceback, which keeps every frame's data in memory."""
        return UserError(str(self), self.shareable, self.details)


class VerificationError(Exception):
    """A fit failed its checks, so it has no results. `checks` are those that were made."""

    def __init__(self, message: str, checks: tuple[Any, ...] = ()) -> None:
        super().__init__(message)
        self.checks = checks
