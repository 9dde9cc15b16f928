"""A PostgreSQL server of the tests' own, on 127.0.0.1."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path

import psycopg

from tests.lab import ROOT

PASSWORD = "not-for-display"


def binaries():
    on_path = shutil.which("pg_ctl")
    found = [*([Path(on_path)] if on_path else []), *ROOT.glob(".tools/postgres/bin/pg_ctl")]
    found += sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), reverse=True)
    return found[0].parent if found else None


class Postgres:
    def __enter__(self):
        self.folder, self._names = tempfile.mkdtemp(prefix="council-pg-"), count()
        # It refuses to run as root.
        self._user = "nobody" if os.getuid() == 0 else None
        Path(self.folder, "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run("initdb", "-D", "data", "-U", "council", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--no-sync")
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", "-o", options, "start")
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "stop")
        shutil.rmtree(self.folder)

    def restart(self):
        """As after a crash."""
        self._run("pg_ctl", "-D", "data", "-l", "log", "-m", "immediate", "-w", "restart")

    def new_store(self):
        name = f"store{next(self._names)}"
        server = f"postgresql://council:{PASSWORD}@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        environment = {"LC_ALL": "C", "PATH": os.environ["PATH"]}
        command = [binaries() / program, *arguments]
        subprocess.run(
            command, cwd=self.folder, user=self._user, env=environment, check=True, stdout=subprocess.DEVNULL
        )
