"""Intervals that hold however often they are looked at.

They are asymptotic confidence sequences (Waudby-Smith et al., 2021), turned into intervals for a
ratio by Fieller's method. Spending before the exposure takes out some noise (CUPED; Deng et al.,
2013). The check of the arms' sizes is sequential too (Lindon and Malek, 2020).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

ALPHA = 0.05
TIGHTEST_AT = 5_000  # users. The sequence holds at every size, and is narrowest around this one.
SIZE_ODDS, SIZE_PRIOR = 1_000, 100
MAX_USERS = 10**10


class Moments(NamedTuple):
    """Sums over users, of an outcome y and of a companion x."""

    n: float
    y: float
    yy: float
    x: float
    xx: float
    xy: float

    @classmethod
    def total(cls, parts: Sequence[Moments]) -> Self:
        return cls(*map(math.fsum, zip(*parts, strict=True)))

    def covariances(self) -> tuple[float, float, float]:
        """Of y with y, x with x, and x with y."""
        n, y, yy, x, xx, xy = self
        return (yy - y * y / n) / (n - 1), (xx - x * x / n) / (n - 1), (xy - x * y / n) / (n - 1)

    def variance(self, slope: float) -> float:
        """Of y - slope * x."""
        yy, xx, xy = self.covariances()
        return max(yy - 2 * slope * xy + slope**2 * xx, 0.0)


class Comparison(NamedTuple):
    """Two means, with the variances and the covariance of their estimates."""

    control: float
    arm: float
    control_variance: float
    arm_variance: float
    covariance: float
    users: float
    alpha: float

    @property
    def noise(self) -> float:
        """The standard error of the difference."""
        return math.sqrt(max(self.control_variance + self.arm_variance - 2 * self.covariance, 0))

    @property
    def sign(self) -> int:
        """1 or -1 once the arm is surely better or worse, and otherwise 0."""
        difference = self.arm - self.control
        sure = abs(difference) > width(self.users, self.alpha) * self.noise
        return int(math.copysign(1, difference)) if sure else 0

    def lift(self) -> tuple[float | None, float | None, float | None]:
        """The estimate and its bounds, each None where the control may be zero."""
        if self.control <= 0:
            return None, None, None
        square, estimate = width(self.users, self.alpha) ** 2, self.arm / self.control - 1
        a = self.control**2 - square * self.control_variance
        b = self.control * self.arm - square * self.covariance
        c = self.arm**2 - square * self.arm_variance
        root = math.sqrt(max(b * b - a * c, 0))
        low = c / (b + root) - 1 if c > 0 and b + root > 0 else -1.0
        return estimate, min(low, estimate), max((b + root) / a - 1, estimate) if a > 0 else None

    def users_needed(self, least_lift: float) -> float:
        """In all, to confirm the difference seen so far, or this lift if that is larger."""
        wanted, users = max(abs(self.arm - self.control), least_lift * self.control), self.users
        while users < MAX_USERS:
            if width(users, self.alpha) * self.noise * math.sqrt(self.users / users) < wanted:
                break
            users *= 1.05
        return users


def width(users: float, alpha: float) -> float:
    """Of half an interval, in standard errors."""
    spread = users * (math.log(1 - 2 * math.log(alpha)) - 2 * math.log(alpha)) / TIGHTEST_AT
    return math.sqrt(2 * (spread + 1) / spread * math.log(math.sqrt(spread + 1) / alpha))


def compare(control: Moments, arm: Moments, alpha: float) -> Comparison | None:
    """Of two groups of users, whose x is from before their exposure."""
    if min(control.n, arm.n) < 2:
        return None
    both = Moments.total([control, arm])
    _, xx, xy = both.covariances()
    slope = xy / xx if xx > 1e-12 * both.xx / both.n else 0.0
    means = [one.y / one.n - slope * (one.x / one.n - both.x / both.n) for one in (control, arm)]
    # A small group has often not had its big spenders yet, and would seem surer than it is.
    variances = [max(one.variance(slope), both.variance(slope)) / one.n for one in (control, arm)]
    return Comparison(
        max(means[0], 0), max(means[1], 0), variances[0], variances[1], 0, both.n, alpha
    )


def compare_paired(users: Moments, alpha: float) -> Comparison | None:
    """Of one group of users, whose x is for the control and whose y is for the other arm."""
    if (n := users.n) < 2:
        return None
    yy, xx, xy = users.covariances()
    return Comparison(users.x / n, users.y / n, xx / n, yy / n, xy / n, n, alpha)


def sizes_are_off(sizes: Sequence[float], shares: Sequence[float]) -> bool:
    """Whether the arms' sizes are too far from their shares to be chance."""
    log_odds = math.lgamma(SIZE_PRIOR) - math.lgamma(SIZE_PRIOR + sum(sizes))
    for size, share in zip(sizes, shares, strict=True):
        prior = SIZE_PRIOR * share
        log_odds += math.lgamma(prior + size) - math.lgamma(prior) - size * math.log(share)
    return log_odds > math.log(SIZE_ODDS)
