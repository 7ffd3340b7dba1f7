"""The SQL store: everything that a run reads, says and spends."""
