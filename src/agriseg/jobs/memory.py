"""Memory that one stage of a job has freed, and the next cannot reuse."""

import ctypes
import sys


def return_freed_memory() -> None:
    """glibc keeps what a thread frees for that thread alone, unless it is asked to give it back."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
