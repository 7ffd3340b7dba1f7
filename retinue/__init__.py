"""What the command line and the worker share."""
