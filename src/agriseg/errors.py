"""The errors that agriseg raises on purpose."""

MALFORMED = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)
"""What reading a file can raise if its content is not as its format prescribes."""


class InputError(Exception):
    """Something the user gave cannot be used. The message names the file, the cause and the fix."""


class ModelError(InputError):
    """The model cannot be used, whatever the input. It ends a batch."""


class ClusterError(InputError):
    """The scheduler or a worker cannot be used, whatever the input. It ends a batch."""


def missing_extra(feature: str, package: str | None, extra: str) -> InputError:
    return InputError(
        f'{feature} needs {package}. Install it from the agriseg folder: pip install ".[{extra}]"'
    )


def refuse_newer_format(fields: object, newest: int, subject: str) -> None:
    """Check a stored file's parsed JSON. `subject` starts the message, as in "PATH: this model has"."""
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > newest:
        raise InputError(
            f"{subject} format {version}, and this agriseg reads up to format {newest}. Upgrade agriseg."
        )
