"""Makes a schedule run once on the days when clocks change.

Temporal passes over a time that the clock skips, and runs twice at one that it repeats.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from temporalio.client import ScheduleCalendarSpec, ScheduleRange

_YEARS = 10
_MINUTE = timedelta(minutes=1)


def amendments(
    calendars: Sequence[ScheduleCalendarSpec], zone: ZoneInfo, now: datetime
) -> tuple[list[ScheduleCalendarSpec], list[ScheduleCalendarSpec]]:
    """Times to add and times to skip. A run that is due in such an hour moves to the first minute after it."""
    daily = [calendar for calendar in calendars if not all(_has(calendar.hour, hour) for hour in range(24))]
    added, skipped = [], []
    for odd in _odd_stretches(zone, now):
        if due := [minute for minute in odd if any(_matches(calendar, minute) for calendar in daily)]:
            added.append(_at(odd[-1] + _MINUTE))
            skipped += [
                _at(hour, minutes=[m.minute for m in due if m.hour == hour.hour])
                for hour in {m.hour: m for m in due}.values()
            ]
    return added, skipped


def _odd_stretches(zone: ZoneInfo, now: datetime) -> Iterator[list[datetime]]:
    """The local minutes that do not exist, or exist twice, at each change."""
    start = datetime(now.year, now.month, now.day, 12) - timedelta(days=1)
    for noon in (start + timedelta(days=day) for day in range(366 * _YEARS)):
        if zone.utcoffset(noon) != zone.utcoffset(noon + timedelta(days=1)):
            minutes = (noon + _MINUTE * number for number in range(24 * 60))
            yield [minute for minute in minutes if zone.utcoffset(minute) != zone.utcoffset(minute.replace(fold=1))]


def _matches(calendar: ScheduleCalendarSpec, at: datetime) -> bool:
    parts = [(calendar.minute, at.minute), (calendar.hour, at.hour), (calendar.day_of_month, at.day)]
    parts += [(calendar.month, at.month), (calendar.day_of_week, at.isoweekday() % 7)]
    return all(_has(ranges, value) for ranges, value in parts) and (not calendar.year or _has(calendar.year, at.year))


def _has(ranges: Sequence[ScheduleRange], value: int) -> bool:
    return any(value in range(each.start, max(each.start, each.end) + 1, each.step or 1) for each in ranges)


def _at(moment: datetime, minutes: Sequence[int] = ()) -> ScheduleCalendarSpec:
    return ScheduleCalendarSpec(
        minute=[ScheduleRange(minute) for minute in minutes or [moment.minute]],
        hour=[ScheduleRange(moment.hour)],
        day_of_month=[ScheduleRange(moment.day)],
        month=[ScheduleRange(moment.month)],
        year=[ScheduleRange(moment.year)],
    )
