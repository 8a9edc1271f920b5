"""What is raised when a game fails."""


class GameError(RuntimeError):
    """The game did not start, crashed, or did something that its interface cannot follow."""

    def __init__(self, cause: str, stderr: str = "", returncode: int | None = None) -> None:
        super().__init__(cause)
        self.stderr = stderr
        """The end of what the game printed."""
        self.returncode = returncode
        """Its exit code, or minus the signal that ended it."""

    def __str__(self) -> str:
        cause, printed = super().__str__(), self.stderr.rstrip()
        return f"{cause}. It printed:\n{printed}" if printed else cause


class GameTimeoutError(GameError, TimeoutError):
    """The game did not answer in time, and was killed."""


def describe_exit(returncode: int) -> str:
    if returncode < 0:
        return f"was killed by signal {-returncode}"
    return f"exited with code {returncode}"
