"""The values that each item returns, and their check."""

import json
import math
import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from retinue.text import one_line

Value = str | int | float | bool | None
MAX_VALUE = 2000
_OPENING = re.compile(r"^[ \t]*`{3,}[ \t]*(?:json)?\s*(?=\{)", re.IGNORECASE | re.MULTILINE)
_LINK = re.compile(r'\[([^\[\]]*)\]\([^"()]*(?:".*?")?\)')
_CLOSING = re.compile(r"\s*`{3,}")


class FieldRule(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    description: str = ""
    type: Literal["text", "number", "boolean"] = "text"
    choices: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _from_description(cls, data: Any) -> Any:
        return {"description": data} if isinstance(data, str) else data

    @property
    def expected(self) -> str:
        if self.choices:
            return "one of " + ", ".join(json.dumps(choice, ensure_ascii=False) for choice in self.choices)
        return {"text": "a short string", "number": "a number", "boolean": "true or false"}[self.type]

    def check(self, value: Any) -> Value:
        """The value as the table will hold it. Null, for "not found", is always valid."""
        if value is None:
            return None
        if self.choices:
            for choice in self.choices:
                if choice.casefold() == str(value).strip().casefold():
                    return choice
        elif self.type == "boolean":
            if isinstance(value, bool):
                return value
        elif self.type == "number":
            if type(value) is int or (type(value) is float and math.isfinite(value)):
                return value
        else:
            parts = value if isinstance(value, list) else [value]
            if not any(isinstance(part, list | dict) for part in parts):
                text = ", ".join(part if isinstance(part, str) else json.dumps(part) for part in parts)
                text = _LINK.sub(r"\1", text[: 4 * MAX_VALUE])  # A cell has no room to show whether it was verified.
                if len(text) <= MAX_VALUE:
                    return one_line(text, MAX_VALUE)
        raise ValueError(f"must be {self.expected}, or null")


class Answer(BaseModel):
    prose: str
    values: dict[str, Value] = {}
    problems: list[str] = []


def read_answer(text: str, rules: dict[str, FieldRule], earlier: dict[str, Value]) -> Answer:
    """Splits an answer into its prose and the valid values of its last fenced JSON object, over any `earlier` ones."""
    openings = list(_OPENING.finditer(text))
    if not openings:
        return Answer(
            prose=text, values=earlier, problems=["there is no fenced JSON object"] * (len(earlier) < len(rules))
        )
    try:
        given, end = json.JSONDecoder(strict=False).raw_decode(text, openings[-1].end())
    except (ValueError, RecursionError) as error:
        return Answer(prose=text, values=earlier, problems=[f"the JSON is not valid ({one_line(str(error), 100)})"])
    closing = _CLOSING.match(text, end)
    answer = Answer(prose=(text[: openings[-1].start()] + text[closing.end() if closing else end :]).strip())
    folded = {key.strip().casefold(): value for values in (earlier, given) for key, value in values.items()}
    for name, rule in rules.items():
        try:
            answer.values[name] = rule.check(given[name] if name in given else folded[name.casefold()])
        except KeyError:
            answer.problems.append(f"{name} is missing")
        except ValueError as error:
            answer.problems.append(f"{name} {error}")
    return answer
