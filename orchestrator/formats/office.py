"""The XML parts of a DOCX or xlsx file."""

import posixpath
from typing import Any
from zipfile import ZipFile

from lxml import etree


def parsed(archive: ZipFile, part: str) -> Any:
    return etree.fromstring(archive.read(part), etree.XMLParser(resolve_entities=False, huge_tree=True))


def related(archive: ZipFile, part: str) -> dict[str, str]:
    """The parts that one refers to, by id. The part "" is the file as a whole."""
    folder, name = posixpath.split(part)
    listing = posixpath.join(folder, "_rels", f"{name}.rels")
    links = parsed(archive, listing) if listing in archive.namelist() else ()
    return {
        link.get("Id"): posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/") for link in links
    }
