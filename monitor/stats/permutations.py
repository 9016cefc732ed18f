"""Draws each bin's sum of outcomes as if confidence meant nothing, by permuting outcomes in each class."""

from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Floats, Ints

PERMUTATIONS = 9_999
# Work is counted in hypergeometric draws for each permutation; shuffling ten claims costs about one.
CLAIMS_PER_DRAW = 10
# About a third of a second. Held-or-failed outcomes need nine draws a class, however many claims there are.
MOST_EXACT_DRAWS = 300
SHUFFLES_AT_A_TIME = 500


@dataclass(frozen=True, eq=False)
class Margins:
    """The counts that a permutation keeps fixed: a row for each class, by bin and by outcome value."""

    by_bin: Ints
    by_value: Ints
    values: Floats


def permuted_sums(margins: Margins, count: int = PERMUTATIONS) -> Floats:
    """Return sums of outcomes and of their squares under `count` seeded permutations that keep `margins`.

    The shape is (2, bins, permutations). It draws random tables with fixed margins, the problem of Patefield
    (1981), with one hypergeometric draw for each cell. Tables too large for that get this project's own
    approximation, with the same first three moments.
    """
    rng = np.random.default_rng(0)
    bins_used, values_used = np.count_nonzero(margins.by_bin, 1), np.count_nonzero(margins.by_value, 1)
    table_draws = (bins_used - 1) * (values_used - 1)
    shuffle_draws = margins.by_bin.sum(axis=1) / CLAIMS_PER_DRAW
    if np.minimum(table_draws, shuffle_draws).sum() > MOST_EXACT_DRAWS:
        return _match_moments(margins, count, rng)
    powers = np.array([margins.values, margins.values**2])
    # A class in one bin, or with one outcome value, is the same under every permutation.
    fixed = table_draws == 0
    sums = np.zeros((2, margins.by_bin.shape[1], count))
    sums += _expected_sums(margins.by_bin[fixed], margins.by_value[fixed], powers)[:, :, None]
    for row in np.flatnonzero(~fixed):
        draw = _draw_tables if table_draws[row] <= shuffle_draws[row] else _shuffle
        bins, values = np.flatnonzero(margins.by_bin[row]), np.flatnonzero(margins.by_value[row])
        sums[:, bins] += draw(
            margins.by_bin[row, bins], margins.by_value[row, values], powers[:, values], count, rng
        )
    return sums


def _expected_sums(by_bin: Ints, by_value: Ints, powers: Floats) -> Floats:
    return np.asarray(powers @ (by_value / by_value.sum(axis=1, keepdims=True)).T @ by_bin)


def _draw_tables(
    by_bin: Ints, by_value: Ints, powers: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Draw bin × value tables with fixed margins, a cell at a time, for all permutations at once."""
    sums = np.zeros((2, len(by_bin), count))
    left = np.repeat(by_value[:, None], count, axis=1)
    for index, n in enumerate(by_bin):
        room, later = np.full(count, n), left.sum(axis=0)
        for value, available in enumerate(left):
            later -= available
            if index == len(by_bin) - 1:
                taken = available.copy()
            else:
                taken = room.copy() if value == len(left) - 1 else rng.hypergeometric(available, later, room)
            room -= taken
            available -= taken
            sums[:, index] += powers[:, value, None] * taken
    return sums


def _shuffle(by_bin: Ints, by_value: Ints, powers: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Shuffle the outcomes themselves, which is quicker for few claims with many different scores."""
    outcomes = np.tile(np.repeat(powers[0], by_value), (min(SHUFFLES_AT_A_TIME, count), 1))
    starts = np.cumsum(by_bin) - by_bin
    batches = []
    for _ in range(0, count, SHUFFLES_AT_A_TIME):
        rng.permuted(outcomes, axis=1, out=outcomes)
        batches.append([np.add.reduceat(power, starts, axis=1).T for power in (outcomes, outcomes**2)])
    return np.concatenate(batches, axis=2)[:, :, :count]


def _match_moments(margins: Margins, count: int, rng: np.random.Generator) -> Floats:
    """Draw sums with the permutations' means, covariances and skew, for tables too large to draw."""
    by_bin, values = margins.by_bin, margins.values
    class_size, n = by_bin.sum(axis=1), by_bin.sum(axis=0)
    shares = margins.by_value / class_size[:, None]
    mean = shares @ values
    deviation = values - mean[:, None]
    variance, third = (shares * deviation**2).sum(axis=1), (shares * deviation**3).sum(axis=1)
    bin_variance = np.maximum(variance @ by_bin, 1e-12)

    weight = variance / np.maximum(class_size - 1, 1)
    covariance = np.diag((weight * class_size) @ by_bin) - (by_bin.T * weight) @ by_bin
    noise = _skewed_noise(n, (third @ by_bin) / bin_variance**1.5, count, rng)
    expected, expected_squares = _expected_sums(by_bin, margins.by_value, np.array([values, values**2]))
    sums = expected[:, None] + _correlate(noise, covariance, order=np.argsort(n))

    # Round to sums that can occur, so that a tie with the observed table counts as one.
    step, least = np.gcd.reduce(np.rint(np.diff(values) * 100).astype(int)) / 100, n[:, None] * values[0]
    sums = least + step * np.rint((sums - least) / step)
    # Squares follow their regression on the sums, which is exact for held-or-failed outcomes.
    slope = ((third + 2 * mean * variance) @ by_bin) / bin_variance
    squares = expected_squares[:, None] + slope[:, None] * (sums - expected[:, None])
    return np.array([sums, np.maximum(squares, sums**2 / n[:, None])])


def _skewed_noise(n: Ints, skew: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draw standardised binomials. Normal noise would make two failures in a small bin look impossible."""
    skew_of_one = skew * np.sqrt(n)
    chance = np.clip((1 - skew_of_one / np.sqrt(skew_of_one**2 + 4)) / 2, 1e-9, 1 - 1e-9)
    drawn = rng.binomial(n, chance, (count, len(n)))
    return np.asarray((drawn - n * chance) / np.sqrt(n * chance * (1 - chance))).T


def _correlate(noise: Floats, covariance: Floats, order: Ints) -> Floats:
    """Give `noise` this covariance. Bins early in `order` keep their skew; later ones absorb the margins."""
    # Fixed margins make the covariance singular, so Cholesky needs a small term added to the diagonal.
    padded = covariance + np.diag(np.diag(covariance) * 1e-6 + 1e-6)
    correlated = np.empty(noise.shape)
    correlated[order] = np.linalg.cholesky(padded[np.ix_(order, order)]) @ noise[order]
    return correlated
