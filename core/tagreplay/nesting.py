"""A bound on nested input. Decoders admit depths at which `str`, `repr` and `==` already fail."""

from typing import Any

MAX_DEPTH = 500
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"


def too_deep(value: object, length: int) -> bool:
    """For a value that was decoded from text of this length."""
    if length < 2 * MAX_DEPTH:
        return False
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [each for each in level if type(each) in (list, dict)]
        if not nested:
            return False
        level = [
            part for each in nested for part in (each if type(each) is list else each.values())
        ]
    return True
