"""Forms as they were filled in, with their uploads. They have a folder of their own, which no request can name."""

import json
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import platformdirs
from starlette.datastructures import FormData, UploadFile

from ..errors import InputError, NotFoundError
from ..formats.writing import Output, write_files
from ..values import sha256

MAX_FILES = 50
MAX_KEPT_BYTES = 2_000_000_000
KEPT_SECONDS = 7 * 24 * 3600
UPLOADS = ("record", "evidence_file", "sheet")
"""The fields that take files. Each keeps the names of its files."""


@dataclass
class Draft:
    id: str
    folder: Path
    fields: dict[str, list[str]]

    @property
    def files(self) -> Path:
        return self.folder / "files"

    def get(self, name: str, default: str = "") -> str:
        return next(iter(self.fields.get(name, ())), default)

    def all(self, name: str) -> list[str]:
        return self.fields.get(name, [])

    def set(self, **fields: list[str]) -> None:
        self.fields |= fields
        write_files([Output(path=self.folder / "form.json", text=json.dumps(self.fields))], force=True)


class Drafts:
    def __init__(self, store: str) -> None:
        self.folder = platformdirs.user_data_path("council") / "uploads" / sha256(store)[:12]

    def save(self, form: FormData) -> Draft:
        """Keep a form. It takes over the files of the draft that it was made from, if they are still ticked."""
        self._make_room()
        name = secrets.token_hex(12)
        draft = Draft(name, self.folder / name, {})
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.files.mkdir(parents=True)
        fields: dict[str, list[str]] = {}
        for field, value in form.multi_items():
            if isinstance(value, UploadFile):
                if value.filename and field in UPLOADS:
                    fields.setdefault(field, []).append(_keep(value, draft.files))
            elif field not in UPLOADS and not field.startswith("_"):
                fields.setdefault(field, []).append(value.replace("\r\n", "\n"))
        if earlier := fields.pop("from", [""])[0]:
            self._take_over(self.load(earlier), draft, fields)
        draft.set(**fields)
        return draft

    def load(self, name: str) -> Draft:
        path = self.folder / name / "form.json"
        if not (re.fullmatch(r"[0-9a-f]{24}", name) and path.is_file()):
            raise NotFoundError("That form is no longer kept. Fill it in again.")
        return Draft(name, path.parent, json.loads(path.read_text()))

    def of_batch(self, batch_id: str) -> Draft | None:
        return next((each for each in self.all() if batch_id in each.all("_batch")), None)

    def all(self) -> Iterator[Draft]:
        forms = sorted(self.folder.glob("*/form.json"), key=lambda path: -path.stat().st_mtime)
        return (self.load(path.parent.name) for path in forms)

    @staticmethod
    def _take_over(earlier: Draft, draft: Draft, fields: dict[str, list[str]]) -> None:
        labels: dict[str, Any] = dict(zip(fields.pop("kept_name", ()), fields.pop("kept_label", ()), strict=False))
        new = fields.get("evidence_file", [])
        fields["file_label"] = [*fields.get("file_label", []), *["unknown"] * len(new)][: len(new)]
        for field in UPLOADS:
            for name in earlier.all(field) if field == "evidence_file" or field not in fields else ():
                if name in fields.get("keep", ()) and not (draft.files / name).exists():
                    shutil.copy(earlier.files / name, draft.files)
                    fields.setdefault(field, []).append(name)
                    fields["file_label"] += [labels.get(name, "unknown")] * (field == "evidence_file")

    def _make_room(self) -> None:
        """A form is deleted after a week, unless a batch reads its sheet."""
        for path in self.folder.glob("*/form.json"):
            if time.time() - path.stat().st_mtime > KEPT_SECONDS and not self.load(path.parent.name).all("_batch"):
                shutil.rmtree(path.parent, ignore_errors=True)
        if sum(path.stat().st_size for path in self.folder.glob("*/files/*")) > MAX_KEPT_BYTES:
            raise InputError("This server holds 2 GB of uploads, which is its limit. Ask its operator to clear some.")


def _keep(upload: UploadFile, folder: Path) -> str:
    bare = "".join(filter(str.isprintable, PureWindowsPath(upload.filename or "").name))
    name = re.sub(r"[*?\[\]:~]", "_", bare).strip(". ").encode()[-150:].decode(errors="ignore") or "upload"
    if (folder / name).exists():
        raise InputError(f"Two files are named {name}. Rename one, or choose it once.")
    with (folder / name).open("xb") as file:
        shutil.copyfileobj(upload.file, file)
    return name
