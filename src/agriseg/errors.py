"""The errors that agriseg raises on purpose."""

MALFORMED = (
    *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError),
    *(SyntaxError, RuntimeError, EOFError, OSError),
)
"""What reading a file can raise if its content is not as its format prescribes."""


class InputError(Exception):
    """Something the user gave cannot be used. The message names the file, the cause and the fix."""


class ModelError(InputError):
    """The model cannot be used, whatever the input. It ends a batch."""


class ClusterError(InputError):
    """The scheduler or a worker cannot be used, whatever the input. It ends a batch."""
