"""What the environment configures."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from retinue.errors import BadInput

CREDENTIALS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE")
_SECRET_NAME = re.compile("(KEY|TOKEN|SECRET|PASSWORD)$")


@dataclass(frozen=True)
class Settings:
    home: Path
    database_url: str
    task_queue: str = "retinue"
    server_port: int = 7233
    ui_port: int = 8233

    @classmethod
    def from_environment(cls) -> "Settings":
        home = Path(os.environ.get("RETINUE_HOME") or "~/.retinue").expanduser().resolve()
        return cls(
            home=home,
            database_url=os.environ.get("RETINUE_DATABASE_URL", ""),
            task_queue=os.environ.get("RETINUE_TASK_QUEUE") or cls.task_queue,
            server_port=_port("RETINUE_SERVER_PORT", cls.server_port),
            ui_port=_port("RETINUE_UI_PORT", cls.ui_port),
        )

    def folder(self, name: str = "") -> Path:
        """A folder under the home, which only its user may enter."""
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not any(self.home.iterdir()):  # One that holds other things keeps its mode, and each of ours is private.
                self.home.chmod(0o700)
            (self.home / name).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise BadInput(f"Cannot use {self.home}: {error.strerror}. Set RETINUE_HOME to another folder.") from error
        return self.home / name


def has_credentials() -> bool:
    return any(os.environ.get(name, "").strip() for name in CREDENTIALS)


def credentials_fingerprint() -> str:
    """Stands for whose money this process spends, and cannot be turned back into the key."""
    return fingerprint(sorted(pair for pair in os.environ.items() if pair[0].startswith("ANTHROPIC_") and pair[1]))


def fingerprint(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def without_secrets(text: str, variables: Iterable[str] = ()) -> str:
    """Errors and tools can echo a credential. Blanks the named variables' values, and those named like secrets."""
    for secret in sorted({*_own_secrets(), *(os.environ.get(name, "") for name in variables)}, key=len, reverse=True):
        text = text.replace(secret, "[secret removed]") if len(secret) >= 8 else text
    return text


@cache
def _own_secrets() -> list[str]:
    in_url = re.findall(r"://[^:/@]*:(.*)@|password=([^&]*)", os.environ.get("RETINUE_DATABASE_URL", ""))
    return [*map("".join, in_url), *(os.environ[name] for name in os.environ if _SECRET_NAME.search(name))]


def _port(variable: str, default: int) -> int:
    value = os.environ.get(variable) or str(default)
    if not value.isdecimal() or int(value) > 65535:
        raise BadInput(f"{variable} is {value!r}. Set it to a port number, or to 0 for any free port.")
    return int(value)
