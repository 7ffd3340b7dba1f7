"""Every tool, by the name that models and agent files use."""

from collections.abc import Sequence
from functools import cache

from activities.tools.cancel_agent import CancelAgent
from activities.tools.git_tools import GitDiff, GitLog, GitShow
from activities.tools.list_files import ListFiles
from activities.tools.look_up import ReadSaved, SearchSaved
from activities.tools.message_agent import MessageAgent
from activities.tools.plan import Plan
from activities.tools.read_file import ReadFile
from activities.tools.read_result import ReadResult
from activities.tools.search_files import SearchFiles
from activities.tools.spawn import Spawn
from activities.tools.today import Today
from activities.tools.tool import Tool
from activities.tools.wait_for import WaitFor
from activities.tools.web_fetch import WebFetch
from activities.tools.web_search import WebSearch
from activities.tools.write_file import WriteFile
from retinue.store.transcripts import Block
from retinue.text import one_line

_WORK: list[type[Tool]] = [
    ReadFile,
    ListFiles,
    SearchFiles,
    WebSearch,
    WebFetch,
    GitDiff,
    GitLog,
    GitShow,
    WriteFile,
    Today,
]
_DELEGATION: list[type[Tool]] = [Spawn, Plan, WaitFor, MessageAgent, CancelAgent, ReadResult]
_FOLLOW_UP: list[type[Tool]] = [SearchSaved, ReadSaved]
TOOLS = {tool.name: tool for tool in _WORK + _DELEGATION + _FOLLOW_UP}


def definitions(names: Sequence[str]) -> list[Block]:
    """`spawn` brings the other delegation tools with it."""
    return [_definition(name) for name, tool in TOOLS.items() if ("spawn" if tool in _DELEGATION else name) in names]


def describe_call(call: Block) -> str:
    """One short line, whatever the model wrote as arguments."""
    given = call["input"] if isinstance(call["input"], dict) else {}
    words = []
    for key, value in given.items():
        if isinstance(value, list):
            words.append(
                ", ".join(str(each.get("label", "") if isinstance(each, dict) else each) for each in value[:20])
            )
        elif key != "context" and value not in ("", None):
            words.append(value if isinstance(value, str) else f"{key}={value}")
    return one_line(" ".join([call["name"], *words]), 100)


@cache
def _definition(name: str) -> Block:
    return TOOLS[name].definition()
