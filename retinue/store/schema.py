"""The tables. A change here needs a migration, and a new HEAD."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

HEAD = "0001"

metadata = MetaData()


def _content(name: str, **options: Any) -> Column[str]:
    """Holds the digest of a blob. Pruning deletes each blob that no such column points to."""
    return Column(name, Text, info={"blob": True}, **options)


# Content, compressed and stored once.
blobs = Table(
    "blobs",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    _content("revision", primary_key=True),
    Column("name", Text, nullable=False, index=True),
    Column("origin", Text, nullable=False),
    Column("scheduled", Boolean, nullable=False),
    Column("saved_at", Double, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("series", Text, nullable=False),
    Column("revision", Text, nullable=False),
    Column("options", JSON, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("reason", Text),
    _content("map"),
    _content("own_tools"),
    _content("repository"),
    _content("report"),
    Column("notice", Text),
    Column("pruned", Boolean, nullable=False),
    Column("tally", JSON, nullable=False),
    Column("budget", BigInteger, nullable=False),
    Column("spent", BigInteger, nullable=False),
    Column("reserved", BigInteger, nullable=False),
    Column("result_bytes", BigInteger, nullable=False),
    Column("done_count", Integer, nullable=False),
    Column("done_cost", BigInteger, nullable=False),
    Column("started_at", Double, nullable=False, index=True),
    Column("ended_at", Double),
    Index("ix_runs_name_started", "name", "started_at"),
    Index("ix_runs_series_started", "series", "started_at"),
)

# The ledger.
agents = Table(
    "agents",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run_id", Text, nullable=False),
    Column("parent_id", Text),
    Column("position", Integer, nullable=False),
    Column("kind", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("depth", Integer, nullable=False),
    _content("task"),
    Column("task_key", Text),
    Column("origin", Text),
    Column("delegates", Boolean, nullable=False),
    _content("setup"),
    Column("reuse_key", Text),
    Column("status", Text, nullable=False),
    Column("reason", Text),
    Column("step", Text),
    _content("result"),
    Column("fields", JSON),
    Column("delivered", Boolean, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("cost", BigInteger, nullable=False),
    Column("started_at", Double),
    Column("ended_at", Double),
    Index("ix_agents_run_status", "run_id", "status"),
    Index("ix_agents_run_task_key", "run_id", "task_key"),
    Index("ix_agents_parent_position", "parent_id", "position"),
)

turns = Table(
    "turns",
    metadata,
    Column("agent_id", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("chapter", Integer, nullable=False),
    Column("mode", Text, nullable=False),
    Column("limit_reached", Text),
    Column("news", Boolean, nullable=False),
    Column("known_tokens", Integer, nullable=False),
    Column("unmeasured_bytes", Integer, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("failing_since", Double),
    Column("not_before", Double),
    Column("reply", JSON),
)

entries = Table(
    "entries",
    metadata,
    Column("agent_id", Text, primary_key=True),
    Column("turn", Integer, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("call", Integer),
    _content("digest", nullable=False),
)

notes = Table(
    "notes",
    metadata,
    Column("agent_id", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    _content("digest", nullable=False),
    Column("lasting", Boolean, nullable=False),
    Column("read", Boolean, nullable=False),
    Column("sent_at", Double, nullable=False),
)

# A snapshot of each file or page that a run read.
sources = Table(
    "sources",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    _content("digest", primary_key=True),
    Column("read_at", Double, nullable=False),
)

# The URLs that a run may fetch.
links = Table(
    "links",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("url", Text, nullable=False),
)

# Work that a run does once.
claims = Table(
    "claims",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("state", Text, nullable=False),
    Column("holder", Text),
    Column("until", Double),
    _content("result"),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run_id", Text, nullable=False, index=True),
    Column("agent_id", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("arguments", JSON, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text),
)

outputs = Table(
    "outputs",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("path", Text, nullable=False),
    Column("agent_id", Text),
    _content("digest", nullable=False),
)

series = Table(
    "series",
    metadata,
    Column("id", Text, primary_key=True),
    Column("last_run", Text),
    Column("last_at", Double),
    _content("answer"),
    Column("failures", Integer, nullable=False),
)

# Each item's last good result.
baselines = Table(
    "baselines",
    metadata,
    Column("series_id", Text, primary_key=True),
    Column("item", Text, primary_key=True),
    Column("label", Text, nullable=False),
    Column("agent_id", Text, nullable=False),
    Column("done_at", Double, nullable=False),
    Column("reuse_key", Text),
    Column("reusable", Boolean, nullable=False),
    _content("result", nullable=False),
    Column("fields", JSON),
)

observations = Table(
    "observations",
    metadata,
    Column("agent_id", Text, primary_key=True),
    Column("turn", Integer, primary_key=True),
    Column("call", Integer, primary_key=True),
    Column("tool", Text, nullable=False),
    Column("arguments", JSON),
    Column("answer", Text, nullable=False),
    Column("failed", Boolean, nullable=False),
    Column("gone", Boolean, nullable=False),
    Column("repeatable", Boolean, nullable=False),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("target", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("error", Text),
)

# One row for each attempt that may have cost money.
calls = Table(
    "calls",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run_id", Text, nullable=False),
    Column("agent_id", Text, nullable=False),
    Column("turn", Integer, nullable=False),
    Column("model", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("cost", BigInteger, nullable=False),
    Column("input_tokens", Integer, nullable=False),
    Column("output_tokens", Integer, nullable=False),
    Column("cache_read_tokens", Integer, nullable=False),
    Column("cache_write_tokens", Integer, nullable=False),
    Column("web_searches", Integer, nullable=False),
    Column("holder", Text),
    Column("lease_until", Double),
    Column("if_lost", BigInteger),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    Index("ix_calls_run_state", "run_id", "state"),
    Index("ix_calls_agent_turn", "agent_id", "turn"),
)

# When all callers of a model or a web host must hold off.
pauses = Table(
    "pauses",
    metadata,
    Column("name", Text, primary_key=True),
    Column("until", Double, nullable=False),
    Column("reason", Text, nullable=False),
)
