"""The typed messages that clients, workflows and activities exchange."""
