"""The one folder that file tools see, less its ignored files and secrets."""

import os
import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from retinue.errors import BadInput
from retinue.files.decoding import read_text
from retinue.text import one_line

# Names that no ignore file can bring back.
_NEVER = re.compile(
    r"""\.(git|hg|svn|venv|retinue|ssh|aws|azure|gnupg|kube|docker) | node_modules | __pycache__ | \.DS_Store
    | \.env([._~-].*)? | .*\.env | \.(envrc|netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|vault-token)
    | id_(rsa|dsa|ecdsa|ed25519).* | .*\.(pem|key|ppk|p8|p12|pfx|jks|keystore|kdbx|tfvars|tfstate(\.backup)?)
    | \.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|cfg|txt))? | (service.?account|client_secret).*\.json
    | kubeconfig""",
    re.VERBOSE | re.IGNORECASE,
)
_KEYS = re.compile(
    r"""-----BEGIN[ ][A-Z ]{0,20}PRIVATE[ ]KEY(?:[ ]BLOCK)?----- (?=\s*?\n|\\[rn]|\s*[A-Za-z0-9+/]{40})
    (?:[A-Za-z0-9+/=\s\\:,]|-(?!----))* | sk-ant-[\w-]{20,}""",
    re.VERBOSE,
)
_IGNORE_FILES = (".gitignore", ".ignore", ".retinueignore")

Rules = tuple[tuple[str, GitIgnoreSpec], ...]


class Workspace:
    def __init__(self, root: Path, private: Path | None = None) -> None:
        """`private` is Retinue's home, which holds other agents' transcripts."""
        self.root = root.resolve()
        self._private = str(private) if private else None

    def find(self, name: str, *, must_exist: bool = True) -> Path:
        """The real path of a visible file or folder."""
        shown = one_line(name, 300)
        try:
            given = Path(os.path.normpath(self.root / name))
            if not given.exists():  # macOS and Windows archives spell Korean and accented names differently.
                spellings = (Path(unicodedata.normalize(form, str(given))) for form in ("NFC", "NFD"))
                given = next((path for path in spellings if path.exists()), given)
            real = Path(os.path.realpath(given))
            if not (given.is_relative_to(self.root) and real.is_relative_to(self.root)):
                raise BadInput(f"{shown} is outside the workspace. Give a path relative to the workspace.")
            if not all(self._visible(path) for path in {given, real}):
                raise BadInput(f"{shown} is ignored or may hold secrets, so it cannot be read.")
            if must_exist and not real.exists():
                raise BadInput(f"{shown} does not exist. list_files shows what does.")
        except (OSError, ValueError) as error:
            raise BadInput(f"{shown} is not a usable path.") from error
        return real

    def shows(self, name: str) -> bool:
        """Whether a relative path is visible by its name, whether or not it exists."""
        return self._visible(self.root / name)

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def walk(self, start: Path) -> Iterator[str]:
        """The visible files at or under a path that `find` gave: shallowest first, then by name."""
        if not start.is_dir():
            yield from [self.name(start)] * start.is_file()  # To open a pipe would be to wait for ever.
            return
        rules: Rules = ()
        for folder in reversed(start.relative_to(self.root).parents):
            rules = self._rules(_prefix(folder), rules)
        folders = deque([(_prefix(start.relative_to(self.root)), rules)])
        while folders:
            prefix, inherited = folders.popleft()
            rules = self._rules(prefix, inherited)
            with suppress(OSError), os.scandir(self.root / prefix) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    name, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
                    if self._hidden(name, is_folder, rules):
                        continue
                    if is_folder:
                        folders.append((name + "/", rules))
                    elif self._is_file(entry, name):
                        yield name

    def _is_file(self, entry: os.DirEntry[str], name: str) -> bool:
        """A link counts if it leads to a visible file. Links to folders can loop, so a walk leaves them out."""
        try:
            return self.find(name).is_file() if entry.is_symlink() else entry.is_file()
        except BadInput:
            return False

    def _visible(self, path: Path) -> bool:
        prefix = ""
        rules: Rules = ()
        for part in path.relative_to(self.root).parts:
            rules = self._rules(prefix, rules)
            if self._hidden(prefix + part, (self.root / prefix / part).is_dir(), rules):
                return False
            prefix += part + "/"
        return True

    def _hidden(self, name: str, is_folder: bool, rules: Rules) -> bool:
        if _NEVER.fullmatch(name.rpartition("/")[2]) or (is_folder and str(self.root / name) == self._private):
            return True
        for prefix, spec in reversed(rules):
            ignored = spec.check_file(name.removeprefix(prefix) + "/" * is_folder).include
            if ignored is not None:
                return ignored
        return False

    def _rules(self, prefix: str, inherited: Rules) -> Rules:
        for name in _IGNORE_FILES:
            path = f"{self.root}/{prefix}{name}"
            with suppress(OSError, BadInput):
                stat = os.stat(path)  # noqa: PTH116 - three for each folder of a walk, and Path is slow to build
                inherited += ((prefix, _ignore_file(path, stat.st_mtime_ns, stat.st_size)),)
        return inherited


def without_keys(text: str) -> str:
    """Blanks private keys and Anthropic keys that sit in files with innocent names. Line numbers stay."""
    if "PRIVATE KEY" not in text and "sk-ant-" not in text:
        return text
    return _KEYS.sub(lambda key: "[key removed]" + "\n" * key[0].count("\n"), text)


def _prefix(folder: Path) -> str:
    return "".join(part + "/" for part in folder.parts)


@lru_cache(maxsize=512)
def _ignore_file(path: str, _modified: int, _size: int) -> GitIgnoreSpec:
    patterns: list[Any] = []
    for line in read_text(Path(path)).splitlines():
        with suppress(ValueError, re.error):  # Git passes over a malformed pattern too.
            patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return GitIgnoreSpec(patterns, backend="simple")
