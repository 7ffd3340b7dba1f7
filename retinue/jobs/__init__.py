"""Job files, item lists and agent files."""
