"""Deterministic code: the coordinator, the sub-agent and the loop that they share."""
