from pydantic import Field

from activities.prompts.wording import notice
from activities.tools.today import todays_date
from activities.tools.tool import Desk, WorkTool


class WebSearch(WorkTool):
    """Search the web. Fetch a result before you rely on it or cite it."""

    name = "web_search"
    repeatable = False
    query: str = Field(pattern=r"\S", max_length=400)

    async def use(self, desk: Desk) -> str:
        found = await desk.searches.get(desk.scope, desk.call, self.query)
        return f"{found}\n\n{notice('date', today=todays_date(desk.scope))}"
