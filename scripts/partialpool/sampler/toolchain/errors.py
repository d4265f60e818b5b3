"""A failure to provide CmdStan or a program."""

from partialpool.errors import UserError

NO_WINDOWS = "partialpool does not run on Windows itself. Install it under WSL, which is Linux."


class ToolchainError(UserError):
    """The network, the compiler or the folder may be there next time, so it is tried again."""

    def __init__(self, message: str) -> None:
        """The message names folders of this machine, so pages say less."""
        super().__init__(message, "CmdStan could not be installed, found or compiled.")
