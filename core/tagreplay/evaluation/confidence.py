"""Means with confidence intervals that allow for one user's posts being alike."""

import math
from statistics import NormalDist

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(0.975)
MIN_USERS = 10  # with fewer, a normal interval would promise far too much
_PAGE = 1024  # users


class Estimate(Struct, frozen=True):
    """A mean, the half-width of its 95% interval, and the two-sided p-value against zero."""

    value: float
    margin: float | None = None
    p: float | None = None

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference of two estimates from independent samples."""
        if self.margin is None or other.margin is None:
            return Estimate(self.value - other.value)
        return _tested(self.value - other.value, math.hypot(self.margin, other.margin) / _Z)


class Share(Struct, array_like=True, gc=False):
    """One user's part of a `Mean`."""

    count: int = 0
    total: float = 0.0


class Mean(Struct, array_like=True, gc=False):
    """A mean over observations, with the sums that its user-clustered standard error needs."""

    users: int = 0
    count: int = 0
    total: float = 0.0
    count_squares: int = 0
    total_squares: float = 0.0
    products: float = 0.0

    def add(self, share: Share, value: float, count: int = 1) -> None:
        """Add `count` observations that sum to `value`. Negative ones are taken back."""
        old_count, old_total = share.count, share.total
        share.count = new_count = old_count + count
        share.total = new_total = old_total + value
        self.users += (new_count > 0) - (old_count > 0)
        self.count += count
        self.total += value
        self.count_squares += new_count * new_count - old_count * old_count
        self.total_squares += new_total * new_total - old_total * old_total
        self.products += new_total * new_count - old_total * old_count

    def withdraw(self, share: Share) -> None:
        self.add(share, -share.total, -share.count)

    def merge(self, other: "Mean") -> None:
        """Add the sums of other users."""
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def estimate(self) -> Estimate | None:
        if not self.count:
            return None
        mean = self.total / self.count
        if self.users < MIN_USERS:
            return Estimate(mean)
        residuals = self.total_squares - 2 * mean * self.products + mean**2 * self.count_squares
        variance = max(residuals, 0) * self.users / (self.users - 1)
        return _tested(mean, math.sqrt(variance) / self.count)


class UserSums:
    """A `Mean` of integers, for arrays of observations by users who are numbered densely."""

    def __init__(self) -> None:
        self._shares = np.zeros((2, 0, _PAGE), np.int64)  # counts and totals, by page and user
        # Each page's part of the `Mean`, so that an estimate need not read every user again.
        self._parts = np.zeros((len(Mean.__struct_fields__), 0))
        self._stale = np.zeros(0, np.bool_)

    def add(
        self, users: NDArray[np.intp], values: NDArray[np.int64], counts: NDArray[np.int64]
    ) -> None:
        """Add observations. Negative counts, with their values negated, are taken back."""
        pages = users // _PAGE
        if (needed := int(pages.max(initial=0)) + 1) > len(self._stale):
            more = 0, needed - len(self._stale) + needed // 4
            self._shares = np.pad(self._shares, [(0, 0), more, (0, 0)])
            self._parts = np.pad(self._parts, [(0, 0), more])
            self._stale = np.pad(self._stale, more)
        np.add.at(self._shares[0].reshape(-1), users, counts)
        np.add.at(self._shares[1].reshape(-1), users, values)
        self._stale[pages] = True

    def estimate(self, unit: float) -> Estimate | None:
        """The mean of the values times `unit`."""
        pages = np.flatnonzero(self._stale)
        counts, totals = self._shares[0, pages] * 1.0, self._shares[1, pages] * unit
        terms = counts > 0, counts, totals, counts**2, totals**2, counts * totals
        self._parts[:, pages], self._stale[:] = [term.sum(axis=1) for term in terms], False
        users, count, total, count_squares, *rest = map(math.fsum, self._parts.tolist())
        return Mean(int(users), int(count), total, int(count_squares), *rest).estimate()


def _tested(value: float, error: float) -> Estimate:
    p = 2 * _NORMAL.cdf(-abs(value) / error) if error > 1e-9 else float(abs(value) < 1e-9)
    return Estimate(value, _Z * error, p)
