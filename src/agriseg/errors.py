"""The errors that agriseg raises on purpose."""


class InputError(Exception):
    """Something the user gave cannot be used. The message names the file, the cause and the fix."""
