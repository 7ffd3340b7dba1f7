from datetime import datetime
from zoneinfo import ZoneInfo

from activities.scope import Scope
from activities.tools.tool import Desk, WorkTool


class Today(WorkTool):
    """Get today's date."""

    name = "today"

    async def use(self, desk: Desk) -> str:
        return todays_date(desk.scope)


def todays_date(scope: Scope) -> str:
    schedule = scope.job.schedule
    return f"{datetime.now(ZoneInfo(schedule.timezone) if schedule else None):%A %Y-%m-%d}"
