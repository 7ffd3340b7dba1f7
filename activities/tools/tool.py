"""What a tool is: a model of its arguments, whose docstring the agent reads."""

import asyncio
from abc import abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from activities.scope import Scope
from retinue.contracts.messages import ToolCall, Wait
from retinue.errors import BadInput
from retinue.files.names import source_name
from retinue.files.workspace import Workspace
from retinue.store import ledger, sources
from retinue.store.database import Db
from retinue.store.ledger import Agent
from retinue.store.transcripts import Block
from retinue.text import clip, one_line, suggestion

if TYPE_CHECKING:
    from activities.web.pages import Pages
    from activities.web.searches import Searches


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)


class Tool(Arguments):
    name: ClassVar[str]
    delegation: ClassVar[bool] = False
    # Whether making a call again changes nothing, and shows if its answer still holds.
    repeatable: ClassVar[bool] = False

    @classmethod
    def definition(cls) -> Block:
        schema = cls.model_json_schema(schema_generator=_LeanSchema)
        return {"name": cls.name, "description": " ".join(schema.pop("description").split()), "input_schema": schema}


@dataclass(frozen=True)
class Desk:
    """What a work tool may use."""

    scope: Scope
    home: Path
    call: ToolCall
    pages: "Pages"
    searches: "Searches"
    written: dict[str, str] = field(default_factory=dict)
    # The text of each source that the tool has read, by the name under which it may be cited.
    read: dict[str, str] = field(default_factory=dict)

    @property
    def workspace(self) -> Workspace:
        if self.scope.job.workspace is None:
            raise BadInput("This job has no workspace.")
        return Workspace(self.scope.job.workspace, self.home)

    def save_sources(self, db: Db) -> None:
        named = {source_name(name, self.scope.job.workspace): text for name, text in self.read.items()}
        sources.add(db, self.scope.run.id, named)


class WorkTool(Tool):
    """It raises BadInput to give the model an error."""

    repeatable = True

    @abstractmethod
    async def use(self, desk: Desk) -> str: ...


class FileTool(WorkTool):
    """Runs in a thread."""

    async def use(self, desk: Desk) -> str:
        return await asyncio.to_thread(self.run, desk)

    @abstractmethod
    def run(self, desk: Desk) -> str: ...


@dataclass(frozen=True)
class Team:
    """What a delegation tool may use. `origin` names the call, so that a repeat of it can be known."""

    db: Db
    scope: Scope
    children: list[Agent]
    origin: str

    def child(self, label: str) -> Agent:
        """The latest task with this label."""
        tasks = {label_key(child.label): child for child in self.children if child.kind != "planned"}
        tasks = {label_key(one_line(child.label, 100)): child for child in tasks.values()} | tasks
        if label_key(label) not in tasks:
            raise BadInput(f"You have no task labelled {one_line(label, 80)!r}. {suggestion(label, tasks)}")
        return tasks[label_key(label)]

    @property
    def last_position(self) -> int:
        return ledger.last_position(self.children)


@dataclass(frozen=True)
class Effect:
    text: str
    wait: Wait | None = None
    limit: str | None = None
    # Workflows to tell, once the store has the change.
    wake: str | None = None
    cancel: str | None = None


class DelegationTool(Tool):
    """Runs in one transaction, which BadInput undoes. It must be safe to repeat."""

    delegation = True

    @abstractmethod
    def run(self, team: Team) -> Effect: ...


def label_key(label: str) -> str:
    return " ".join(label.casefold().split())


def page_of(text: str, offset: int, size: int) -> str:
    """The text from a character on, as far as fits in `size` bytes, with a line that says how to get the rest."""
    if offset and offset >= len(text):
        raise BadInput(f"There are only {len(text)} characters. Give a smaller offset.")
    page = clip(text[offset : offset + size], size)
    if offset + len(page) == len(text):
        return page
    if (line_end := page.rfind("\n")) > len(page) * 0.8:
        page = page[: line_end + 1]
    return (
        f"{page}\n[Characters {offset} to {offset + len(page)} of {len(text)}. Go on with offset={offset + len(page)}.]"
    )


class _LeanSchema(GenerateJsonSchema):
    """Leaves out what costs tokens in every request and tells the model nothing. Arguments are validated anyway."""

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        unwanted = ("title", "default", "minimum", "minLength", "maxLength", "minItems", "maxItems", "pattern")
        return {key: value for key, value in super().generate_inner(schema).items() if key not in unwanted}

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        return {key: value for key, value in super().model_schema(schema).items() if key != "additionalProperties"}

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False
