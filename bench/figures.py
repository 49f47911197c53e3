"""Figures with their spread, and the table that they are printed in."""

import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

RESAMPLINGS = 1000


@dataclass(frozen=True)
class Figure:
    """`low` and `high` bound the value with 95% confidence; they are None for a lone reading."""

    value: float
    low: float | None = None
    high: float | None = None


def estimate(
    statistic: Callable[[list[float]], float],
    *samples: Sequence[float],
    centre: Callable[[Sequence[float]], float] = statistics.median,
) -> Figure:
    """The statistic of the samples' centres, with its spread by the bootstrap."""
    chance = random.Random(0)
    again = sorted(
        statistic([centre(chance.choices(each, k=len(each))) for each in samples])
        for _ in range(RESAMPLINGS)
    )
    tail = RESAMPLINGS // 40
    value = statistic([centre(each) for each in samples])
    return Figure(value, again[tail], again[-1 - tail])


def median(sample: Sequence[float]) -> Figure:
    return estimate(lambda medians: medians[0], sample)


def ratio(above: Sequence[float], below: Sequence[float]) -> Figure:
    return estimate(lambda medians: medians[0] / medians[1], above, below)


def difference(more: Sequence[float], less: Sequence[float], scale: float = 1) -> Figure:
    return estimate(lambda medians: scale * (medians[0] - medians[1]), more, less)


def digits(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def heading(text: str) -> None:
    print(f"\n{text:<62}{'figure':>11}  {'95% interval':<20}target", flush=True)


def show(
    what: str,
    figure: Figure,
    unit: str = "",
    most: float | None = None,
    least: float | None = None,
) -> None:
    """A target that lies inside the interval is neither met nor missed."""
    low = figure.value if figure.low is None else figure.low
    high = figure.value if figure.high is None else figure.high
    spread = "" if figure.low is None else f"{digits(low)} to {digits(high)}"
    verdict = ""
    if most is not None:
        verdict = f"<= {most:g}: {'met' if high <= most else 'MISSED' if low > most else 'unclear'}"
    if least is not None:
        verdict = (
            f">= {least:g}: {'met' if low >= least else 'MISSED' if high < least else 'unclear'}"
        )
    row = f"  {what:<60}{digits(figure.value) + unit:>11}  {spread:<20}{verdict}"
    print(row.rstrip(), flush=True)


def skip(what: str, reason: str) -> None:
    print(f"  {what:<60}skipped: {reason}", flush=True)
