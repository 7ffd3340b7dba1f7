"""The names by which workflows, signals and activities are addressed."""

COORDINATOR = "Coordinator"
SUB_AGENT = "SubAgent"
DELIVERY = "Delivery"
CHECKUP = "Checkup"

WAKE = "wake"

OPEN_RUN = "open_run"
CLOSE_RUN = "close_run"
CALL_MODEL = "call_model"
NEXT_TASKS = "next_tasks"
SETTLE = "settle"
DELIVER = "deliver"
CHECK_UP = "check_up"
