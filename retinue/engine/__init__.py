"""The embedded engine: a Temporal dev server and a worker, kept alive in the background."""
