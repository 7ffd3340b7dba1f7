"""Shows a run as it goes: a live tree on a terminal, and plain lines elsewhere."""

import json
import sys
from collections.abc import AsyncIterator

from retinue.cli.output import say
from retinue.reports.view import REHEARSAL, AgentView, RunView
from retinue.store.approvals import Approval
from retinue.text import dollars, one_line, printable

_COLOURS = {"running": "cyan", "done": "green", "reused": "green", "partial": "yellow", "failed": "red"}


async def follow(views: AsyncIterator[RunView]) -> RunView:
    return await (_live_tree(views) if sys.stderr.isatty() else _plain_lines(views))


def rows_of(view: RunView) -> list[AgentView]:
    return [view.coordinator, *view.agents, *view.digests]


def cells_of(view: RunView, agent: AgentView) -> list[str]:
    name = "  " * agent.depth + one_line(agent.label, 40) if agent.depth else "coordinator"
    return [name, agent.status, f"{agent.tokens:,}", dollars(agent.cost_usd), one_line(_doing(view, agent), 160)]


def summary_of(view: RunView) -> list[str]:
    lines = [f"{view.id} is {view.status}{f': {view.reason}' * bool(view.reason)}".removesuffix(".") + "."]
    lines.append(f"{view.coverage.capitalize()}. {view.bill}, {view.seconds:,.1f} s.")
    if view.changes:
        lines.append(f"Since the last run: {view.change_counts}.")
    lines.append(view.notice or "")
    lines += (
        f"Delivery to {each.target}: {each.state}{f' ({each.error})' * bool(each.error)}." for each in view.deliveries
    )
    if view.citations.verified or view.citations.unverified:
        lines.append(f"Citations: {view.citations.verified:,} verified, {view.citations.unverified:,} not.")
    if view.estimated_usd:
        lines.append(f"{dollars(view.estimated_usd)} of the cost is an estimate, for calls that were lost or stopped.")
    if view.projected_usd is not None:
        lines.append(f"Projected cost of all the items: about {dollars(view.projected_usd)}.")
    lines += map(_approval_line, view.approvals)
    if view.output:
        lines.append(f"Files written: {view.output}")
    if view.status == "partial":
        more = " Add --budget to give it more." * ("budget" in (view.reason or ""))
        lines.append(f"`retinue retry {view.id}` redoes only what is not done.{more}")
    return list(
        filter(None, [*lines, REHEARSAL * view.rehearsal, view.warning, view.report and f"Report: {view.report}"])
    )


def _approval_line(approval: Approval) -> str:
    """Whoever approves a call sees all of its arguments."""
    call = f"{approval.tool} {json.dumps(approval.arguments, ensure_ascii=False)}"
    return printable(f"Waiting for approval: {call}\n  `retinue approve {approval.id}`, or `deny`")


def _doing(view: RunView, agent: AgentView) -> str:
    if agent is view.coordinator and agent.status == "running" and not agent.step:
        return "waiting for sub-agents" if view.agents else "starting"
    return agent.reason or agent.step or ""


async def _plain_lines(views: AsyncIterator[RunView]) -> RunView:
    """A line for each change of status, and for each wait that the API imposes."""
    shown: dict[str, object] = {}
    async for view in views:
        for agent in view.agents + view.digests + [view.coordinator]:
            why = agent.reason or ((agent.step or "") if (agent.step or "").startswith("waiting:") else "")
            why = "" if why in (view.reason, view.coordinator.reason) else why  # The summary gives it once.
            if (agent.status != "queued" or why) and shown.get(agent.id) != (now := (agent.status, why)):
                shown[agent.id] = now
                name = one_line(agent.label, 60) if agent.depth else "coordinator"
                say(f"{view.seconds:6.1f} s  {name}: {agent.status}{f' ({why})' * bool(why)}")
        for approval in view.approvals:
            if shown.setdefault(approval.id, view) is view:
                say(_approval_line(approval))
        if view.warning and view.warning != shown.get(""):
            say(view.warning)
        shown[""] = view.warning
    return view


async def _live_tree(views: AsyncIterator[RunView]) -> RunView:
    from rich.console import Console, Group
    from rich.live import Live
    from rich.table import Table
    from rich.text import Text

    with Live(console=Console(stderr=True), auto_refresh=False) as live:
        async for view in views:
            rows, space = rows_of(view), max(live.console.height - 6, 5)
            # When they do not all fit, those at work and those in trouble are the ones to see.
            rank = {"running": 0, "failed": 1, "partial": 1, "cancelled": 2}
            kept = sorted(range(len(rows)), key=lambda i: -1 if i == 0 else rank.get(rows[i].status, 3))[:space]
            table = Table("agent", "state", "tokens", "cost", "step", box=None, header_style="dim", pad_edge=False)
            table.expand, table.columns[4].ratio = True, 1
            table.columns[2].justify = table.columns[3].justify = "right"
            for index in sorted(kept):
                cells = [Text(cell, no_wrap=True, overflow="ellipsis") for cell in cells_of(view, rows[index])]
                cells[1].stylize(_COLOURS.get(rows[index].status, "dim"))
                table.add_row(*cells)
            foot = [f"and {len(rows) - space:,} more"] * (len(rows) > space)
            if view.status == "running":
                foot += filter(None, [f"{view.coverage}. {view.bill}, {view.seconds:,.0f} s", view.warning])
                foot += map(_approval_line, view.approvals[:3])
            live.update(Group(table, Text("\n".join(foot), style="dim")), refresh=True)
    return view
