"""A run's report, written by code around the coordinator's answer."""
