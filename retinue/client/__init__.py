"""Starting, watching and steering runs."""
