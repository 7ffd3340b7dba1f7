from datetime import datetime
from zoneinfo import ZoneInfo

from activities.tools.tool import Desk, WorkTool


class Today(WorkTool):
    """Get today's date."""

    name = "today"

    def run(self, desk: Desk) -> str:
        schedule = desk.scope.job.schedule
        return f"{datetime.now(ZoneInfo(schedule.timezone) if schedule else None):%A %Y-%m-%d}"
