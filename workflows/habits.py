"""Two habits that the loop checks: a coordinator that does the work itself, and an agent that goes in circles."""

from collections.abc import Sequence

from retinue.contracts.messages import AgentState, ToolCall, ToolResult

_REMEMBERED_CALLS = 16
_IDLE_TURNS_TO_WARN = 3
_IDLE_TURNS_TO_STOP = 12


def may_do_itself(state: AgentState, call: ToolCall) -> bool:
    """The delegation rule. Counts the call if it is allowed."""
    rules = state.rules
    if call.delegation or rules.own_calls is None or rules.own_files is None:
        return True
    files = [call.file] if call.file and call.file not in state.own_files else []
    if state.own_calls >= rules.own_calls or len(state.own_files) + len(files) > rules.own_files:
        return False
    state.own_calls += 1
    state.own_files += files
    return True


def watch_for_circles(state: AgentState, results: Sequence[ToolResult]) -> None:
    """A turn is idle if each of its calls failed, or repeated a recent one and got the same answer."""
    fresh = [result.digest for result in results if not result.error and result.digest not in state.recent]
    state.recent = (state.recent + fresh)[-max(_REMEMBERED_CALLS, len(fresh)) :]
    state.idle_turns = 0 if fresh else state.idle_turns + 1
    if state.idle_turns >= _IDLE_TURNS_TO_STOP:
        state.limit = f"it made no progress in {state.idle_turns} turns"
    elif state.idle_turns == _IDLE_TURNS_TO_WARN:
        state.notice = "repeating"
