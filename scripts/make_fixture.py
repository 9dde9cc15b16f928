"""Write a store that every later version must open: python -m scripts.make_fixture NAME

Run it for each release and each new format version, and never replace a fixture that was released.
"""

import asyncio
import gzip
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.compatibility.history import fill
from tests.lab import ROOT

if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        asyncio.run(fill(Path(folder)))
        with closing(sqlite3.connect(Path(folder, "council.db"))) as connection:
            dump = "\n".join(connection.iterdump())
    with (ROOT / f"tests/compatibility/{sys.argv[1]}.sql.gz").open("xb") as file:
        file.write(gzip.compress(dump.encode()))
