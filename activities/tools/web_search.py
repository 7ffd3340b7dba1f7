from pydantic import Field

from activities.tools.tool import Desk, WorkTool


class WebSearch(WorkTool):
    """Search the web. Fetch a result before you rely on it or cite it."""

    name = "web_search"
    query: str = Field(pattern=r"\S", max_length=400)

    async def use(self, desk: Desk) -> str:
        return await desk.searches.get(desk.scope, desk.call, self.query)
