"""From a job file, or a task typed on the command line, to a revision that is known to be runnable."""

import glob
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from retinue.errors import BadInput
from retinue.files.decoding import as_typed, read_text
from retinue.jobs.agent_files import INHERIT, load_agents
from retinue.jobs.items import Item, read_items
from retinue.jobs.job import ItemSource, Job, Options, Revision
from retinue.jobs.yaml_text import parse_yaml
from retinue.pricing import Prices
from retinue.text import one_line, slug, suggestion


def load_job(argument: Path | str) -> Revision:
    """An argument that ends in .yaml or .yml, or has no space, must be a file. Any other is a task."""
    if isinstance(argument, Path) or argument.lower().endswith((".yaml", ".yml")) or len(argument.split()) == 1:
        return load_job_file(Path(argument))
    return _revision({"name": slug(argument, 24) or "task", "task": argument}, None)


def load_job_file(path: Path) -> Revision:
    try:
        data = parse_yaml(as_typed(read_text(path, f"The job file {path}")))
    except ValueError as error:
        raise BadInput(f"{path}: {error}") from None
    if not isinstance(data, dict):
        raise BadInput(f"{path} is not a job. A job file holds keys, at least `task: what to do`.")
    named = any(key.strip().lower() == "name" and value for key, value in data.items())
    return _revision(data if named else data | {"name": path.stem[:100]}, path)


def check_job(revision: Revision, options: Options) -> list[Item]:
    """Checks all that can change on disk or with a run's flags, and returns the items."""
    job = options.apply(revision.job)
    if job.workspace and not job.workspace.is_dir():
        raise BadInput(f"The workspace {job.workspace} is not a folder. Create it, or correct the path.")
    if job.base_branch and not job.workspace:
        raise BadInput("`base_branch` needs a `workspace` that is in a git repository. Add one.")
    if job.tools and not job.tools.is_file():
        raise BadInput(f"The tools file {job.tools} does not exist. `tools` names one Python file.")
    agent = revision.agents.get(job.agent.lower())
    if agent is None:
        raise BadInput(f"Unknown agent {job.agent!r}. {suggestion(job.agent, revision.agents)}")
    prices = Prices(job.prices)
    for model in {job.model, agent.model} - {INHERIT}:
        prices.check(model)
    if job.items is None and (options.limit or job.each):
        raise BadInput(f"{'--limit' if options.limit else '`each`'} needs a job with `items`. Add them, or drop it.")
    if options.solo and options.limit:
        raise BadInput("--limit cannot go with --solo, where items have no cost of their own. Drop one.")
    return read_items(job)


def describe(error: ValidationError) -> str:
    """The first fault, in one line."""
    fault = error.errors()[0]
    where = ".".join(str(part) for part in fault["loc"] if not str(part).startswith("["))
    if fault["type"] == "missing":
        return f"`{where}` is missing. Add it."
    message = fault["msg"].removeprefix("Value error, ").removesuffix(".")
    if fault["type"] == "string_type":
        message = "it should be text. Put quotes around text that holds ': ' or starts with '{' or '['"
    elif fault["type"] != "value_error" and isinstance(fault["input"], str | int | float):
        message += f", not {one_line(str(fault['input']), 40)!r}"
    return f"{where}: " * bool(where) + message + "." * (not message.endswith("?"))


def _revision(data: dict[str, Any], path: Path | None) -> Revision:
    try:
        job = Job.model_validate(data)
    except ValidationError as error:
        raise BadInput(f"{path or 'The task'}: {describe(error)}") from None
    origin = path.parent.resolve() / path.name if path else None
    if origin:
        job = _anchor(job, origin.parent)
    job = job.model_copy(update={"name": one_line(job.name, 100)})
    return Revision(job=job, origin=origin, agents=load_agents(job.agents))


def _anchor(job: Job, folder: Path) -> Job:
    def absolute(path: Path | None) -> Path | None:
        try:
            return (folder / Path(str(path).replace("\\", "/")).expanduser()).resolve() if path else None
        except (OSError, RuntimeError, ValueError) as error:
            raise BadInput(f"{str(path)!r} is not a usable path. Correct it in the job file.") from error

    items = job.items
    if isinstance(items, ItemSource):
        pattern = items.glob and str(Path(glob.escape(str(folder))) / Path(items.glob.replace("\\", "/")).expanduser())
        items = items.model_copy(update={"file": absolute(items.file), "glob": pattern})
    paths = {key: absolute(getattr(job, key)) for key in ("agents", "workspace", "tools")}
    deliver = [each.model_copy(update={"folder": absolute(each.folder)}) for each in job.deliver]
    return job.model_copy(update={"items": items, "deliver": deliver, **paths})
