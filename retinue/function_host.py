"""Lists or calls the functions in a user's Python file. It is a process of its own, so that they cannot harm a worker.

It reads one JSON request from standard input, and writes one JSON answer.
"""

import asyncio
import importlib.util
import inspect
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, PydanticUserError, create_model
from pydantic_core import to_json


def _functions(path: Path) -> dict[str, Callable[..., Any]]:
    """The public ones that the file itself defines."""
    os.chdir(path.parent)
    sys.path[0] = str(path.parent)
    spec = importlib.util.spec_from_file_location("user_tools", path)
    if spec is None or spec.loader is None:
        raise ValueError("the name of a Python file ends in .py")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_")
        and callable(value)
        and inspect.isfunction(inspect.unwrap(value))
        and value.__module__ == spec.name
    }


def _arguments(function: Callable[..., Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if parameter.annotation is parameter.empty or parameter.kind not in (
            parameter.POSITIONAL_OR_KEYWORD,
            parameter.KEYWORD_ONLY,
        ):
            raise TypeError(f"the parameter {name} of {function.__name__} needs a name and a type")
        fields[name] = (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
    try:
        return create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
    except PydanticUserError:
        name = function.__name__
        raise TypeError(f"{name} takes a type that JSON cannot give. If it is no tool, call it _{name}") from None


def _answer(request: dict[str, Any]) -> Any:
    functions = _functions(Path(request["file"]))
    if "call" not in request:
        return [
            {
                "name": name,
                "description": inspect.getdoc(function) or "",
                "input_schema": _arguments(function).model_json_schema(),
            }
            for name, function in functions.items()
        ]
    function = functions[request["call"]]
    value = function(**dict(_arguments(function).model_validate(request["arguments"])))
    value = asyncio.run(value) if inspect.iscoroutine(value) else value
    return value if isinstance(value, str) else to_json(value, fallback=str).decode()


def _end_with_the_worker(worker: int) -> None:
    """An agent that is told that a call was cut off must not find it taking effect later."""
    while os.getppid() == worker:
        time.sleep(0.1)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    threading.Thread(target=_end_with_the_worker, args=[int(sys.argv[1])], daemon=True).start()
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What the user's code prints is no part of the answer.
    try:
        answer = {"value": _answer(json.load(sys.stdin))}
    except (Exception, SystemExit) as error:
        answer = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
