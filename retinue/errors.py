"""Errors that are meant for a person: each message names its cause and the next step."""


class RetinueError(Exception):
    """Something outside the user's input went wrong."""

    exit_status = 1


class StoreUnavailable(RetinueError):
    """For a reason that can pass: a lock, a full disk, a lost connection."""


class BadInput(RetinueError):
    """A file, argument or setting cannot be used as it is."""

    exit_status = 2
