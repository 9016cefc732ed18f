"""Formats numbers as plain text, the same way for pages, messages and the terminal."""

from collections import Counter
from collections.abc import Sequence

from monitor.stats.rates import Rate

MINUS = "−"
# The most of a name that a menu or a legend has room for on a phone.
NAME_CHARS = 36
MOST_DECIMALS = 9


def percent(share: float) -> str:
    """Format a share as '59%'. Near the ends it adds decimals, so '0%' and '100%' are always exact."""
    if share <= 0 or share >= 1:
        return f"{share:.0%}"
    if share < 0.001:
        return "<0.1%"
    if share > 0.999:
        return ">99.9%"
    decimals = 0 if 0.1 <= share <= 0.9 else 1
    return f"{share * 100:.{decimals}f}".removesuffix(".0") + "%"


def exact_percent(share: float) -> str:
    """Format a share that somebody chose, such as a budget, without rounding it: '12.5%'."""
    return f"{share * 100:.6g}%"


def interval(ci: Sequence[float]) -> str:
    """Format an interval as '3% to 30%', with enough decimals for its ends to differ."""
    low, high = percent(ci[0]), percent(ci[1])
    for decimals in (1, 2, 3):
        if low == high:
            low, high = f"{ci[0]:.{decimals}%}", f"{ci[1]:.{decimals}%}"
    return f"{low} to {high}"


def format_rate(rate: Rate) -> str:
    """Format a rate as '10% (n=21, 95% interval 3% to 30%)'."""
    if rate.value is None:
        return "no outcomes"
    narrow = percent(rate.ci[0]) == percent(rate.ci[1])
    value = f"{rate.value:.2%}" if narrow else percent(rate.value)
    return f"{value} (n={rate.n:,}, 95% interval {interval(rate.ci)})"


def rate(held: float, n: int) -> str:
    """Format `held` of `n` as a rate, for scripts. The product calls `format_rate` on the rate it has."""
    return format_rate(Rate.of(held, n))


def tally(held: float, n: int) -> str:
    """Format a count as '17 of 19', or '2.16 of 21' with partial scores."""
    return f"{held:,.2f}".rstrip("0").removesuffix(".") + f" of {n:,}"


def count(n: int, noun: str, plural: str | None = None) -> str:
    """Format a number with its noun: '1 claim', '1,200 claims'."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def confidence(value: float, decimals: int = 4) -> str:
    """Format a confidence as '0.90', with up to so many decimals, or more so that only 1 reads as '1.00'."""
    while round(value, decimals) == 1 > value and decimals < MOST_DECIMALS:
        decimals += 1
    return f"{value:.{decimals}f}".rstrip("0").ljust(4, "0")


def decimals_apart(values: Sequence[float]) -> int:
    """Return how many decimals `confidence` needs for these values to read differently."""
    tries = range(4, MOST_DECIMALS)
    return next((n for n in tries if len({round(one, n) for one in values}) == len(set(values))), tries.stop)


def confidence_range(low: float, high: float) -> str:
    """Format a range to follow 'stated at': '0.95 or more', 'less than 0.60', '0.80 to 0.90'."""
    start, end = (confidence(edge, decimals_apart([low, high])) for edge in (low, high))
    if high >= 1:
        return "any confidence" if low <= 0 else f"{start} or more"
    return f"less than {end}" if low <= 0 else f"{start} to {end}"


def points(gap: float) -> str:
    """Format the size of a gap, without its sign: '12 points'."""
    size = _format_points(gap)
    return f"{size} point" if size == "1" else f"{size} points"


def signed_points(gap: float) -> str:
    """Format a gap in percentage points: '+12', '−3.5' or '0'."""
    size = _format_points(gap)
    return size if size == "0" else f"{'+' if gap > 0 else MINUS}{size}"


def gap(value: float, ci: Sequence[float], n: int) -> str:
    """Format a gap as '+12 points (n=300, 95% interval +7.5 to +16)'."""
    band = f"{signed_points(ci[0])} to {signed_points(ci[1])}"
    return f"{signed_points(value)} points (n={n:,}, 95% interval {band})"


def p_value(p: float) -> str:
    """Format a p-value to two significant digits: 'p=0.063'."""
    return f"p={p:.2g}"


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    """Join items as 'a, b and c'."""
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def _format_points(gap: float) -> str:
    size = abs(gap) * 100
    return f"{size:.0f}" if size >= 10 else f"{size:.1f}".removesuffix(".0")


def segment_name(agent: str, class_name: str | None, version: str | None = None) -> str:
    """'triage / disk (version v2)'."""
    name = agent if class_name is None else f"{agent} / {class_name}"
    return name if version is None else f"{name} (version {version})"


def shortened(name: str, most: int = NAME_CHARS) -> str:
    """Shorten a name in its middle, since long names mostly differ at the end."""
    start = (most - 1) // 3
    return name if len(name) <= most else f"{name[:start]}…{name[start + 1 - most :]}"


def shortened_apart(names: Sequence[str], most: int = NAME_CHARS) -> list[str]:
    """Shorten each name, unless it would then read the same as another."""
    short = {name: shortened(name, most) for name in names}
    uses = Counter(short.values())
    return [short[name] if uses[short[name]] == 1 else name for name in names]


def about(n: int) -> int:
    """Round an estimate up to two significant figures."""
    unit: int = 10 ** max(len(str(n)) - 2, 0)
    return -(-n // unit) * unit
