"""How children's results reach their parent: clipped, and condensed in tiers when there are too many."""

import json
from collections.abc import Sequence

from activities.prompts.wording import tagged
from activities.scope import Scope
from retinue.store import blobs, ledger
from retinue.store.database import Db
from retinue.store.ledger import Agent, Task
from retinue.text import byte_size, clip, one_line


def result_size(scope: Scope) -> int:
    """The bytes of one result that a parent sees. Several fit in one turn, so each tier is smaller than the last."""
    return min(6000, scope.room // 6)


def unread(children: Sequence[Agent]) -> list[Agent]:
    return [child for child in children if not child.open and not child.delivered and child.kind != "planned"]


def whole_result(db: Db, child: Agent) -> str:
    values = json.dumps(child.fields, ensure_ascii=False) if child.fields else ""
    return "\n".join(filter(None, [values, child.result and blobs.get(db, child.result)]))


def shown_result(db: Db, scope: Scope, child: Agent) -> str:
    text = whole_result(db, child)
    if child.kind == "digest" and not text:  # The start of each result that it was given is better than nothing.
        given = ledger.task_of(db, child).text.split("\n<result ")[1:]
        text = "\n".join(
            one_line(each.removesuffix("</result>"), result_size(scope) // len(given) - 1) for each in given
        )
    if len(shown := clip(text, result_size(scope))) < len(text):
        text = f"{shown}\n[Cut at {len(shown)} of {len(text)} characters. read_result gives the rest.]"
    facts = {"label": one_line(child.label, 100), "status": child.status, "reason": one_line(child.reason or "")}
    attributes = "".join(f" {name}={json.dumps(fact, ensure_ascii=False)}" for name, fact in facts.items() if fact)
    return tagged("result", text or "(none)", attributes)


def batches(db: Db, scope: Scope, children: Sequence[Agent]) -> list[list[tuple[Agent, str]]]:
    """The results as their parent would see them, in groups that each fit one turn."""
    groups: list[list[tuple[Agent, str]]] = []
    space = 0
    for child, text in _with_skips_summed(db, scope, children):
        if not groups or (byte_size(text) > space and len(groups[-1]) > 1):
            groups.append([])
            space = scope.room
        groups[-1].append((child, text))
        space -= byte_size(text)
    return groups


def _with_skips_summed(db: Db, scope: Scope, children: Sequence[Agent]) -> list[tuple[Agent, str]]:
    """Thousands of tasks can end for one reason with no result. The first few are named, and the rest counted."""
    shown, alike = [], dict[tuple[str, str | None], list[Agent]]()
    for child in children:
        group = [] if child.result or child.kind == "digest" else alike.setdefault((child.status, child.reason), [])
        group.append(child)
        if len(group) <= 20:
            shown.append((child, shown_result(db, scope, child)))
    for (status, _), group in alike.items():
        if rest := group[20:]:
            shown.append((rest[0], f"{len(rest):,} more tasks ended {status} for the same reason."))
            shown += [(child, "") for child in rest[1:]]
    return shown


def squeezed(shown: Sequence[tuple[Agent, str]], space: int) -> list[tuple[Agent, str]]:
    """The same results, each cut to an equal part of `space` bytes."""
    part = max(space // sum(bool(text) for _, text in shown) - 20, 100)
    return [(child, text if byte_size(text) <= part else clip(text, part) + "\n</result>") for child, text in shown]


def condense(db: Db, scope: Scope, groups: Sequence[Sequence[tuple[Agent, str]]], after: int) -> int:
    """Gives each group to a digest agent, whose result takes its place. Returns the last one's position."""
    own = ledger.task_of(db, scope.agent)
    rows, tasks = [], []
    for position, group in enumerate(groups, after + 1):
        label = f"digest of results {group[0][0].position} to {max(child.position for child, _ in group)}"
        rows.append(ledger.child_of(scope.agent, position, label, "digest"))
        results = "\n".join(text for _, text in group if text)
        purpose = f"The coordinator's task:\n{clip(own.text, scope.room // 2)}"
        tasks.append(Task(text=f"Condense these results.\n{results}", context=purpose, model=own.model))
        ledger.mark_delivered(db, [child for child, _ in group])
    ledger.add(db, rows, tasks)
    return after + len(groups)
