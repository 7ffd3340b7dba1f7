"""A job, as its file states it and as the store keeps it."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator
from pytimeparse.timeparse import timeparse

from retinue.jobs.agent_files import AgentDefinition
from retinue.jobs.fields import FieldRule
from retinue.pricing import Price
from retinue.settings import fingerprint
from retinue.text import one_line, suggestion

MAX_ITEMS = 20_000
MAX_TEXT = 5_000_000


class Section(BaseModel):
    """Keys may be in any letter case, an empty value means the default, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        values = {}
        for written, value in data.items():
            key = str(written).strip().lower().replace("-", "_")
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {one_line(str(written), 60)!r}. {suggestion(key, cls.model_fields)}")
            if key in values:
                raise ValueError(f"the key {key!r} appears twice. Keep one.")
            values[key] = value
        return {key: value for key, value in values.items() if value != ""}


def duration(text: str) -> timedelta:
    seconds = None if ":" in text else timeparse(text)
    if seconds is None or not 0 <= seconds <= 3660 * 86400:
        raise ValueError(f"{one_line(text, 40)!r} is not a length of time up to ten years. Write it as 90s, 30m or 2h.")
    return timedelta(seconds=seconds)


def _duration(value: Any) -> Any:
    return (
        duration(value) if isinstance(value, str) and not value.startswith("P") else value
    )  # The store writes ISO 8601.


def _money(value: Any) -> Any:
    return value.strip().removeprefix("$") if isinstance(value, str) else value


def _time_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"unknown time zone {name!r}. Use a name such as Asia/Seoul or Europe/Paris.") from None
    return name


Duration = Annotated[timedelta, BeforeValidator(_duration), Field(gt=timedelta(0))]
Budget = Annotated[float, BeforeValidator(_money), Field(gt=0, le=1_000_000, allow_inf_nan=False)]
Text = Annotated[str, Field(max_length=MAX_TEXT)]


class ItemSource(Section):
    file: Path | None = None
    column: str | None = None
    sheet: str | None = None
    glob: str | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.file is None) == (self.glob is None) or (self.glob and self.column):
            raise ValueError("give either `file` (and its `column`) or `glob`.")
        return self


class Schedule(Section):
    cron: str | None = None
    every: Duration | None = None
    timezone: Annotated[str, AfterValidator(_time_zone)] = "UTC"

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.cron is None) == (self.every is None):
            raise ValueError("give either `cron` or `every`.")
        return self


class DelegationRule(Section):
    calls: int = Field(5, ge=0)
    files: int = Field(10, ge=0, le=1000)


def _address(text: str) -> str:
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError(f"{one_line(text, 60)!r} is not an address. Write it as http://host:8080.")
    if url.password:
        raise ValueError("an address cannot hold a password, because jobs are stored.")
    return text


def _host(text: str) -> str:
    url = urlsplit(_address(text if "://" in text else f"http://{text}"))
    if url.path.strip("/") or not re.fullmatch(r"[\w.:\[\]-]+", url.netloc):
        raise ValueError(f"{one_line(text, 60)!r} is not one host. Write it as wiki.internal:8080.")
    return url.netloc


def _listed(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give the name of an environment variable, such as API_TOKEN, and not its value.")
    return name


Address = Annotated[str, AfterValidator(_address)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Variable = Annotated[str, AfterValidator(_variable)]


class McpServer(Section):
    command: str | None = None
    args: list[str] = Field([])
    env: Annotated[list[Variable], BeforeValidator(_listed)] = Field([])
    url: Address | None = None
    token_env: Variable | None = None

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None) or (self.token_env if self.command else self.args or self.env):
            raise ValueError("give either `command` (with `args` and `env`) or `url` (with `token_env`).")
        return self

    @property
    def variables(self) -> list[str]:
        return [self.token_env] if self.token_env else self.env


class Destination(Section):
    folder: Path | None = None
    url_env: Variable | None = None
    when: Annotated[list[Literal["always", "change", "failure"]], BeforeValidator(_listed)] = Field(["always"])

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.folder is None) == (self.url_env is None):
            raise ValueError("give either `folder`, or `url_env`: the name of a variable that holds the URL.")
        return self


Items = Annotated[
    Annotated[list[str], Tag("[list]")] | Annotated[ItemSource, Tag("[source]")],
    Discriminator(
        lambda value: "[list]" if isinstance(value, list) else None if isinstance(value, str) else "[source]",
        custom_error_type="items",
        custom_error_message="write a list such as [Acme, Globex], or {file: names.csv}, or {glob: 'docs/*.md'}",
    ),
]


Hosts = Annotated[list[Annotated[str, AfterValidator(_host)]], BeforeValidator(_listed)]
Servers = dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,30}$")], McpServer]
Destinations = Annotated[list[Destination], BeforeValidator(lambda one: [one] if isinstance(one, dict) else one)]


class Job(Section):
    """The descriptions are the manual's reference."""

    task: Text = Field(min_length=1, description="What the report should answer. The only key that is required")
    name: str = Field(min_length=1, max_length=100, description="Names its runs and schedule. Default: the file's name")
    context: Text = Field("", description="Background that every agent gets")
    items: Items | None = Field(None, description="Things to give one sub-agent each: a list, a file or a glob")
    each: Text | None = Field(None, description="One item's brief, with `{item}` and `{column}`. Default: the task")
    fields: dict[str, FieldRule] = Field({}, max_length=100, description="Values that each item returns, for a table")
    agent: str = Field("researcher", description="Who takes each item, and each spawned task that names no agent")
    agents: Path | None = Field(None, description="A folder of agent files")
    model: str = Field("sonnet", description="The coordinator's: `haiku`, `sonnet`, `opus`, `fable` or a full id")
    prices: dict[str, Price] = Field({}, description="Dollars for a million tokens, for a model with no known price")
    workspace: Path | None = Field(None, description="The only folder that file tools see. Without it there are none")
    base_branch: str | None = Field(None, description="The git branch to compare with. It turns on the git tools")
    web: bool = Field(True, description="`false` takes away `web_search` and `web_fetch`")
    allow_hosts: Hosts = Field([], description="Private hosts that `web_fetch` may reach, as `host:port`")
    search: Address | None = Field(None, description="The address of a SearXNG, in place of Anthropic's search")
    tools: Path | None = Field(None, description="A Python file whose functions are tools")
    mcp: Servers = Field({}, description="MCP servers, by name")
    approve: Names = Field([], description="Tools whose every call waits for a person")
    safe_to_repeat: Names = Field([], description="Your tools that may run again after a crash")
    read_only: Names = Field([], description="Your tools that change nothing, so that reuse may call them too")
    tool_timeout: Duration = Field(timedelta(minutes=5), description="For one call of your own tools")
    budget: Budget = Field(5.0, description="US dollars for one run")
    monthly_budget: Budget | None = Field(None, description="US dollars for all the job's runs in a calendar month")
    concurrency: int = Field(20, ge=1, le=200, description="Sub-agents at work at once")
    patience: Duration = Field(timedelta(hours=2), description="How long one model call is retried through an outage")
    max_turns: int = Field(500, ge=1, le=100_000, description="Model calls for one agent")
    max_time: Duration = Field(timedelta(hours=24), description="For the whole run")
    max_depth: int = Field(2, ge=1, le=5, description="Levels of sub-agents")
    max_agents: int = Field(500, ge=1, le=MAX_ITEMS, description="Spawned agents in a run. Items do not count")
    context_limit: int = Field(80_000, ge=4000, le=900_000, description="Tokens at which an agent hands over")
    delegate_after: DelegationRule = Field(DelegationRule(), description="How much a coordinator may do itself")
    schedule: Schedule | None = Field(None, description="`cron` with a `timezone`, or `every`")
    reuse: bool = Field(True, description="Whether an item whose sources are unchanged keeps its result")
    max_age: Duration = Field(timedelta(days=30), description="A result older than this is redone")
    deliver: Destinations = Field([], description="Where to send the report, and when")


class Revision(BaseModel):
    """A job as it was when saved, with the agents that it could name. Its paths are absolute."""

    job: Job
    origin: Path | None = None
    agents: dict[str, AgentDefinition]

    @property
    def series(self) -> str:
        """Two files of one name are two series. A task typed on the command line is known by its text."""
        return fingerprint([self.job.name, str(self.origin or self.job.task)])


class Options(BaseModel):
    """The flags of one run."""

    model_config = ConfigDict(extra="forbid")

    budget: Budget | None = None
    workspace: Path | None = None
    limit: int | None = Field(None, ge=1)
    solo: bool = False
    rehearse: bool = False
    fresh: bool = False
    retry_of: str | None = None
    # The id of the schedule that started the run.
    schedule: str | None = None
    # A follow-up's question, and the runs that it is about: the first, and any follow-up that it follows.
    question: Text | None = None
    about: list[str] = []

    @property
    def in_series(self) -> bool:
        """Whether the run is compared with others, reused by them, and delivered."""
        return not (self.rehearse or self.limit or self.question)

    def apply(self, job: Job) -> Job:
        if self.question:
            kept = job.model_dump(
                include={"context", "model", "prices", "budget", "monthly_budget", "patience", "schedule"}
            )
            job = Job(**kept, name=job.name[:96] + "-ask", task=self.question, web=False)
        return job.model_copy(
            update={"budget": self.budget or job.budget, "workspace": self.workspace or job.workspace}
        )
