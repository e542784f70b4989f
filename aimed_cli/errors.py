"""The one exception for failures that a user can mend, and checks that raise it."""

import math


class AimedError(ValueError):
    """Bad input, or a job that cannot be done. The message names the cause and the way out."""


def require_positive(name: str, value: float | None) -> None:
    """Refuse a given `value` that is not a finite number above zero."""
    if value is not None and not (math.isfinite(value) and value > 0):
        raise AimedError(f"{name} must be a positive number, not {value:g}.")


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Return "1 image" or "2,000 images"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
