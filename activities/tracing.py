"""OpenTelemetry traces: one for each run, with a span for each agent and each activity.

Ids are derived from the names of the run and its agents. So spans from any worker join up, whatever started the run,
and nothing has to pass through a history.
"""

import contextvars
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

from retinue.pricing import NANO
from retinue.store.ledger import Agent
from retinue.text import one_line

_AGENT: contextvars.ContextVar[str | None] = contextvars.ContextVar("agent", default=None)


class _AgentIds(RandomIdGenerator):
    def generate_span_id(self) -> int:
        return _number(agent, 8) if (agent := _AGENT.get()) else super().generate_span_id()

    def generate_trace_id(self) -> int:
        return _number(_AGENT.get() or "", 16)  # Only a coordinator's span has no parent.


class Tracing:
    def __init__(self) -> None:
        resource = Resource.create({"service.name": "retinue"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, id_generator=_AgentIds())
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=50_000))
        self._tracer = self._provider.get_tracer("retinue")

    @contextmanager
    def step(self, name: str, run_id: str, agent_id: str) -> Iterator[dict[str, str | float]]:
        """Yields attributes to fill in. They hold no text from a model or a tool."""
        span, attributes = self._tracer.start_span(name, _under(run_id, agent_id)), dict[str, str | float]()
        try:
            yield attributes
        finally:
            span.set_attributes({f"retinue.{key}": value for key, value in attributes.items()})
            span.end()

    def agents(self, tree: Sequence[Agent]) -> None:
        """For a run that has ended."""
        for agent in tree:
            ended = agent.ended_at or 0
            token = _AGENT.set(agent.id)
            span = self._tracer.start_span(
                one_line(agent.label, 100),
                _under(agent.run_id, agent.parent_id) if agent.parent_id else Context(),
                start_time=int((agent.started_at or ended) * 1e9),
                attributes={
                    "retinue.id": agent.id,
                    "retinue.status": agent.status,
                    "retinue.cost_usd": agent.cost / NANO,
                },
            )
            _AGENT.reset(token)
            if agent.status == "failed":
                span.set_status(trace.StatusCode.ERROR, agent.reason)
            span.end(int(ended * 1e9))


def _under(run_id: str, agent_id: str) -> Context:
    sampled = trace.TraceFlags(trace.TraceFlags.SAMPLED)
    parent = trace.SpanContext(_number(run_id, 16), _number(agent_id, 8), is_remote=True, trace_flags=sampled)
    return trace.set_span_in_context(trace.NonRecordingSpan(parent))


def _number(name: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:size])
