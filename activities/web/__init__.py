"""Fetching pages and searching, within what the job allows."""
