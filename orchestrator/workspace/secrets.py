"""Files that no seat may read, and secrets that are masked in those that it may."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

MASK = "[masked]"

_FOLDERS = {".git", ".hg", ".svn", ".ssh", ".aws", ".gnupg", ".kube", ".azure"}
_FILES = (
    *(".env*", "*.env", "*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk", "*.kdbx"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "*.tfstate", "*.tfstate.backup", "*.tfvars", "kubeconfig"),
    *(".netrc", "_netrc", ".npmrc", ".pypirc", ".pgpass", ".htpasswd", ".git-credentials", ".dockercfg"),
    *("credentials", ".credentials*", "service[-_]account*.json", "client_secret*.json"),
    *(f"{name}.{kind}" for name in ("credentials", "secrets") for kind in ("json", "yaml", "yml", "toml", "ini")),
)
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----)((?:(?!-----).){40,10000}+)", re.DOTALL
)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/=]{16,}")
_TOKEN = re.compile(
    r"(?<![\w-])(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|hf_\w{30,}"
    r"|xox[abprs]-[\w-]{10,}|sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gsk_\w{30,}|AIza[\w-]{35}|npm_\w{36}"
    r"|pypi-[\w-]{50,}|eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,})"
)
_NAME = r"(?:passw(?:or)?d|secret|token|(?:api|access|secret|private)[_-]?key)"
_NAMED = re.compile(
    rf"""({_NAME}["']?(?:: str)? {{0,4}}(?::=|=>|[:=]=?) {{0,4}}[rb]?["'])[^\s"'{{}}$]{{6,200}}+(?=["'])"""
    rf"|({_NAME}[:=] ?)(?=[a-z+/_-]{{0,60}}\d)[a-z0-9+/_=-]{{16,200}}+(?![(.\[])"
    r"|(://[^\s/:@]{0,80}+:)[^\s/@{}$]{3,200}+(?=@)"
    r"|(\bBearer )[\w.~+/-]{20,}",
    re.IGNORECASE,
)


def is_secret(path: str) -> bool:
    *folders, name = parts = path.casefold().split("/")
    return (
        not _FOLDERS.isdisjoint(parts)
        or any(folder.startswith(".env") for folder in folders)
        or any(fnmatchcase(name, pattern) for pattern in _FILES)
    )


def mask(text: str, variables: Iterable[str] = ()) -> str:
    """The text without recognisable secrets or the values of these variables. Its lines keep their numbers."""
    for value in (os.environ.get(variable, "").strip() for variable in variables):
        if len(value) >= 8 and "\n" not in value:
            text = text.replace(value, MASK)
    text = _PRIVATE_KEY.sub(lambda found: found[1] + _KEY_MATERIAL.sub(MASK, found[2]), text)
    return _NAMED.sub(lambda found: found[found.lastindex or 0] + MASK, _TOKEN.sub(MASK, text))
