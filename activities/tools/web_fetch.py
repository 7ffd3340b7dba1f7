from pydantic import Field

from activities.tools.tool import Desk, WorkTool, page_of
from retinue.errors import BadInput
from retinue.text import one_line


class WebFetch(WorkTool):
    """Read a web page or document, in pages from a character `offset`. The URL must come from the task, a search result
    or a fetched page. links=true lists the page's links, menus included."""

    name = "web_fetch"
    url: str = Field(max_length=4000)
    offset: int = Field(0, ge=0)
    links: bool = False

    async def use(self, desk: Desk) -> str:
        page = await desk.pages.get(desk.scope, self.url)
        if self.links:
            listed = "\n".join(f"{one_line(words, 80)} {url}" for url, words in page.links.items() if url[:4] == "http")
            return page_of(listed or "No links.", self.offset, desk.scope.page_size)
        if not page.text.strip():
            raise BadInput("The page has no text. It may need JavaScript, which is not run.")
        desk.read.update(dict.fromkeys([page.asked, page.url], page.text))
        return page_of(page.text, self.offset, desk.scope.page_size)
