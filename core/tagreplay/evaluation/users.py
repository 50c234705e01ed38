"""The numbers that stand for users in the log of scored posts."""

import numpy as np
from numpy.typing import NDArray

from tagreplay.evaluation.log import LOG
from tagreplay.state.tables import State, Table

NOBODY = 0  # the number of no user, which counts as withdrawn
_PAGE = 4096  # numbers


class Users:
    """A withdrawal cuts the name off its number for good. If the user returns, they get another."""

    def __init__(self, state: State) -> None:
        self._numbers: Table[str, int] = state.table(f"{LOG}-users", int, int)
        self._last: Table[str, int] = state.table(f"{LOG}-last-user", int, int)
        self._pages: Table[int, list[int]] = state.table(f"{LOG}-withdrawn", list[int], list)
        # By number. The last entry is never set, and stands for all higher numbers.
        self._withdrawn = np.zeros(0, np.bool_)
        self._mark([NOBODY, *(number for _, page in self._pages.stored() for number in page)])

    def numbers(self, names: list[str]) -> list[int]:
        table = self._numbers
        return [table[name] or self._admit(name) for name in names]

    def withdraw(self, name: str) -> int:
        """Forget the name, and return the number that it had, or NOBODY."""
        if number := self._numbers[name]:
            self._numbers.remove(name)
            self._pages.edit(number // _PAGE).append(number)
            self._mark([number])
        return number

    def standing(self, numbers: NDArray[np.int32]) -> NDArray[np.bool_]:
        """Which of these users were not withdrawn."""
        return ~self._withdrawn.take(numbers, mode="clip")

    def _admit(self, name: str) -> int:
        number = self._last[""] + 1
        self._last.put("", number)
        self._numbers.put(name, number)
        return number

    def _mark(self, numbers: list[int]) -> None:
        if (needed := max(numbers) + 2) > len(self._withdrawn):
            self._withdrawn = np.pad(self._withdrawn, (0, needed))
        self._withdrawn[numbers] = True
