"""Retinue from Python. These names are public, and the command line is built on the same ones."""

from retinue.client.runs import Retinue
from retinue.errors import BadInput, RetinueError
from retinue.jobs.job import Options
from retinue.jobs.job_file import load_job
from retinue.reports.report import Report
from retinue.reports.view import AgentView, RunView

__all__ = ["AgentView", "BadInput", "Options", "Report", "Retinue", "RetinueError", "RunView", "load_job"]
