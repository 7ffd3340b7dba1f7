"""Figures for each job and day, from finished runs that were no rehearsals."""

import statistics
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from retinue.pricing import NANO
from retinue.store.runs import Run
from retinue.text import dollars, printable


class DayStats(BaseModel):
    job: str
    day: str
    runs: int
    median_seconds: float
    tokens_per_run: float
    cost_usd_per_run: float
    cost_usd: float
    # The share of runs that failed or left a gap, trials with --limit aside.
    error_rate: float
    sub_agents: int
    # The share of prompt tokens that were read from the cache.
    cache_hit_rate: float
    # The share of tasks that were reused.
    reuse_rate: float


# Each column's heading, and how to show its value.
COLUMNS = {
    "runs": ("runs", "{:,}".format),
    "median_seconds": ("latency", "{:,.1f} s".format),
    "tokens_per_run": ("tokens/run", "{:,.0f}".format),
    "cost_usd_per_run": ("cost/run", dollars),
    "error_rate": ("errors", "{:.0%}".format),
    "sub_agents": ("sub-agents", "{:,}".format),
    "cache_hit_rate": ("cache hits", "{:.0%}".format),
    "reuse_rate": ("reuse", "{:.0%}".format),
}


def stats_of(runs: Iterable[Run]) -> list[DayStats]:
    groups: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        if run.ended_at and not run.options.rehearse:
            groups[run.name, time.strftime("%Y-%m-%d", time.localtime(run.started_at))].append(run)
    return [_day(job, day, groups[job, day]) for job, day in sorted(groups)]


def table_of(days: Sequence[DayStats]) -> list[list[str]]:
    header = ["job", "day", *(heading for heading, _ in COLUMNS.values())]
    return [header] + [
        [day.job, day.day, *(show(getattr(day, key)) for key, (_, show) in COLUMNS.items())] for day in days
    ]


def render_stats(days: Sequence[DayStats]) -> str:
    from retinue.reports.page import template

    jobs: dict[str, list[DayStats]] = defaultdict(list)
    for day in days:
        jobs[day.job].append(day)
    ordinal = {day.day: time.mktime(time.strptime(day.day, "%Y-%m-%d")) / 86400 for day in days}
    first = min(ordinal.values(), default=0)
    place = {day: round(number - first) for day, number in ordinal.items()}
    values = {"jobs": jobs, "columns": COLUMNS, "place": place, "table_of": table_of}
    return printable(template("stats.html").render(values, span=max([*place.values(), 6]) + 1))


def _day(job: str, day: str, runs: list[Run]) -> DayStats:
    def total(name: str) -> int:
        return sum(getattr(run.tally, name) for run in runs)

    cost = sum(run.spent for run in runs) / NANO
    errors = sum(run.status == "failed" or (run.status == "partial" and not run.options.limit) for run in runs)
    return DayStats(
        job=job,
        day=day,
        runs=len(runs),
        median_seconds=statistics.median((run.ended_at or 0) - run.started_at for run in runs),
        tokens_per_run=(total("prompt_tokens") + total("output_tokens")) / len(runs),
        cost_usd_per_run=cost / len(runs),
        cost_usd=cost,
        error_rate=errors / len(runs),
        sub_agents=total("sub_agents"),
        cache_hit_rate=total("cached_tokens") / max(total("prompt_tokens"), 1),
        reuse_rate=total("reused") / max(total("tasks"), 1),
    )
