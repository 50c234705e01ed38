"""Means with confidence intervals that allow for one user's posts being alike."""

import math
from statistics import NormalDist

from msgspec import Struct

_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(0.975)
MIN_USERS = 10  # with fewer, a normal interval would promise far too much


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


def _tested(value: float, error: float) -> Estimate:
    p = 2 * _NORMAL.cdf(-abs(value) / error) if error > 1e-9 else float(abs(value) < 1e-9)
    return Estimate(value, _Z * error, p)
