"""Agent files: Markdown with front matter, in Claude Code's format."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from retinue.errors import BadInput
from retinue.files.decoding import as_typed, read_text
from retinue.jobs.yaml_text import parse_yaml
from retinue.text import one_line

FILE_TOOLS = ("read_file", "list_files", "search_files")
WEB_TOOLS = ("web_search", "web_fetch")
GIT_TOOLS = ("git_diff", "git_log", "git_show")
WORK_TOOLS = (*FILE_TOOLS, *WEB_TOOLS, *GIT_TOOLS, "write_file", "today")
_CLAUDE_CODE_NAMES = {
    "read": "read_file",
    "glob": "list_files",
    "ls": "list_files",
    "grep": "search_files",
    "websearch": "web_search",
    "webfetch": "web_fetch",
    "write": "write_file",
    "task": "spawn",
    "agent": "spawn",
}
_BUILT_IN_TOOLS = (*WORK_TOOLS, "spawn")
INHERIT = "inherit"

_BUILT_IN = Path(__file__).with_name("agents")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""^["']?([A-Za-z][\w-]*)["']?[ \t]*:""", re.MULTILINE)


class AgentDefinition(BaseModel):
    name: str
    description: str = ""
    model: str = INHERIT
    # As written, because some may be a job's own. None means every tool that the job grants, except spawn.
    tools: list[str] | None = None
    denied: list[str] = []
    prompt: str
    warnings: list[str] = []

    def allows(self, tool: str) -> bool:
        return matches(["*"] if self.tools is None else self.tools, tool) and not matches(self.denied, tool)

    def summary(self) -> "AgentSummary":
        return AgentSummary(**self.model_dump(exclude={"tools"}), tools=list(filter(self.allows, _BUILT_IN_TOOLS)))


class AgentSummary(BaseModel):
    name: str
    description: str
    model: str
    tools: list[str]
    warnings: list[str]


def matches(names: Iterable[str], tool: str) -> bool:
    """Whether a list that a person or a model wrote takes in a tool. `mcp__server` is all of that server's."""
    for name in map(str.lower, names):
        if tool.lower() in (name, _CLAUDE_CODE_NAMES.get(name)) or (name == "*" and tool != "spawn"):
            return True
        if name.startswith("mcp__") and tool.lower().startswith(name.removesuffix("__*") + "__"):
            return True
    return False


def load_agents(folder: Path | None) -> dict[str, AgentDefinition]:
    """The built-in agents, and a folder's own, which replace any of the same name."""
    return _load_folder(_BUILT_IN) | (_load_folder(folder) if folder else {})


def _load_folder(folder: Path) -> dict[str, AgentDefinition]:
    if not folder.is_dir():
        raise BadInput(f"The agents folder {folder} does not exist. Create it, or correct `agents`.")
    agents: dict[str, AgentDefinition] = {}
    paths: dict[str, Path] = {}
    for path in sorted(folder.rglob("*.[mM][dD]")):
        if path.name.startswith(".") or not (agent := _load_file(path)):
            continue
        if agent.name in agents:
            raise BadInput(f"{paths[agent.name]} and {path} both define the agent {agent.name!r}. Rename one.")
        agents[agent.name], paths[agent.name] = agent, path
    return agents


def _load_file(path: Path) -> AgentDefinition | None:
    text = as_typed(read_text(path))
    parts = _FRONT_MATTER.match(text)
    if not parts:
        if text.lstrip().startswith("---"):
            raise BadInput(f"{path}: the front matter never ends. Close it with a line of three dashes.")
        return None  # A README, say.
    header = _header(parts[1], path)
    tools = _tools(header["tools"]) if "tools" in header else None  # An empty `tools:` more likely means none than all.
    unknown = [name for name in tools or [] if not _is_built_in(name)]
    warnings = [
        f"Retinue has no tool {name}. Unless a job provides it, the agent works without it." for name in unknown
    ]
    denied = _tools(header.get("disallowedtools", ""))
    warnings += [
        f"disallowedTools names {name}, which is no built-in tool." for name in denied if not _is_built_in(name)
    ]
    warnings += [
        f"The key {key} is ignored. Did you mean tools?"
        for key in get_close_matches("tools", header.keys() - {"tools"}, cutoff=0.75)
    ]
    warnings += [f"{key} is ignored: an agent file cannot start commands." for key in _COMMAND_KEYS if key in header]
    return AgentDefinition(
        name=one_line(str(header.get("name") or path.stem), 100).lower(),
        description=one_line(str(header.get("description", "")), 300),
        model=INHERIT if (model := str(header.get("model") or INHERIT).strip()).lower() == INHERIT else model,
        tools=tools,
        denied=denied,
        prompt=parts[2].strip(),
        warnings=warnings,
    )


_COMMAND_KEYS = ("hooks", "mcpservers")


def _header(text: str, path: Path) -> dict[str, Any]:
    """Parses each key alone, because a description with a colon in it is common and is not YAML."""
    _, *pieces = _KEY.split(text)
    header: dict[str, Any] = {}
    for written, value in zip(pieces[::2], pieces[1::2], strict=True):
        key = written.lower().replace("-", "").replace("_", "")
        key = "tools" if key in ("tool", "allowedtools") else key
        if key in header and key in ("name", "model", "tools", "disallowedtools"):
            raise BadInput(f"{path}: the key {written!r} appears twice. Keep one.")
        try:
            header[key] = parse_yaml(f"key: {value}")["key"]
        except ValueError:
            header[key] = value.strip()
    if "tools" not in header and re.search(r"^[ \t]+tools[ \t]*:", text, re.MULTILINE | re.IGNORECASE):
        raise BadInput(f"{path}: `tools` is indented, so it is part of the key above. Move it to the line's start.")
    if not header:
        raise BadInput(f"{path}: the front matter has no keys. Start a line with `name:`, without indentation.")
    return header


def _is_built_in(name: str) -> bool:
    return any(matches([name], tool) for tool in _BUILT_IN_TOOLS)


def _tools(written: Any) -> list[str]:
    text = ",".join(map(str, written)) if isinstance(written, list) else str(written)
    return re.findall(r"[\w*][\w*.:-]*", re.sub(r"\([^)]*\)|#.*", "", text))
