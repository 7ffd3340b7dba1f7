"""The script behind `--rehearse`. It calls the tools for real and quotes what they return, and understands nothing."""

import json
import re

from retinue.standin.script import Call, Request, Say, blocks_of, text_of

_LABEL = "Scripted rehearsal, not a model's answer."
_RESULT = re.compile(r'<result label=("(?:[^"\\]|\\.)*") status="(\w+)"[^\n]*>\n(.*?)\n</result>', re.DOTALL)
_FIELD = re.compile(r'^"(.*?)" \((.*?)\): (.*)$', re.MULTILINE)
_CITATION = re.compile(r'\[[^\n]*\]\(<[^\n]*> "[^\n]*"\)')
_URL = re.compile(r"https?://[^\s<>\"]*[\w/]")
_CHANGED = re.compile(r"^[AMD] (.*[^)\n])$", re.MULTILINE)
_WIDTH = 3


def rehearse(request: Request) -> Say:
    if results := _RESULT.findall(request.heard):
        return _sum_up(results)
    files = [line for line in request.section("workspace").splitlines() if not line.startswith("(")]
    if request.turn == 0 and "spawn" in request.tools and request.system.startswith("You coordinate"):
        parts = files[:_WIDTH] or [f"part {number + 1}" for number in range(_WIDTH)]
        tasks = [
            {"label": part[-100:], "task": f"Look into {part} for this job: {request.task[:500]}"} for part in parts
        ]
        return Say(calls=[Call("spawn", {"tasks": tasks})])
    if request.turn == 0 and "web_fetch" in request.tools and (url := _URL.search(request.task)):
        return Say(calls=[Call("web_fetch", {"url": url[0]})])
    if (
        request.turn == 0
        and "git_diff" in request.tools
        and (changed := _CHANGED.search(request.section("repository")))
    ):
        return Say(calls=[Call("git_diff", {"path": changed[1]})])
    if request.turn == 0 and files and "read_file" in request.tools:
        return Say(calls=[Call("read_file", {"path": _likeliest(files, request.task)})])
    return _answer(request)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]{3,}", text.lower()))


def _likeliest(files: list[str], task: str) -> str:
    wanted = _words(task)
    return max(files, key=lambda name: (name in task, len(_words(name.rpartition(".")[0]) & wanted)))


def _answer(request: Request) -> Say:
    path, lines = _what_was_read(request)
    parts = [_LABEL]
    if lines:
        wanted = _words(request.task)
        quote = max(lines, key=lambda line: len(_words(line) & wanted))
        quote = quote if len(quote) <= 200 else quote[:200].rsplit(" ", 1)[0]
        escaped = re.sub(r'[\\"\[\]<*_`]', r"\\\g<0>", quote)
        parts.append(f'The source says: [{escaped}](<{path}> "{escaped}")')
    else:
        parts.append("Nothing was read.")
    if fields := _FIELD.findall(request.section("fields")):
        values = {name: _value(f"{name} {about}", lines) if "string" in kind else None for name, kind, about in fields}
        parts.append(f"```json\n{json.dumps(values, ensure_ascii=False)}\n```")
    return Say("\n\n".join(parts))


def _what_was_read(request: Request) -> tuple[str, list[str]]:
    """The path or URL of the first call, and the lines of its output that are long enough to quote."""
    messages = request.body["messages"]
    if len(messages) < 3:
        return "", []
    call, output = blocks_of(messages[1]["content"])[-1], blocks_of(messages[2]["content"])[0]
    if call["type"] != "tool_use" or output.get("is_error"):
        return "", []
    lines = [line.strip(" \t#*->+") for line in text_of([output]).splitlines() if not line.startswith("[")]
    return next(iter(call["input"].values())), [line for line in lines if len(" ".join(re.findall(r"\w+", line))) >= 10]


def _value(about: str, lines: list[str]) -> str | None:
    wanted = _words(about)
    best = max(lines, key=lambda line: len(_words(line) & wanted), default="")
    return best[:120] if _words(best) & wanted else None


def _sum_up(results: list[tuple[str, str, str]]) -> Say:
    lines = []
    for label, status, text in results[:20]:
        citation = _CITATION.search(text)
        lines.append(f"- {json.loads(label)}: {citation[0] if citation else status}")
    more = [f"- and {len(results) - 20} more"] * (len(results) > 20)
    return Say("\n".join([f"{_LABEL} The sub-agents returned:", "", *lines, *more]))
