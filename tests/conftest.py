import gc
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from orchestrator import InputError
from orchestrator.cli import main
from orchestrator.workspace.sandbox import Sandbox
from tests.lab import Lab, Ran
from tests.postgres import Postgres, binaries
from tests.served import Served


def pytest_collection_finish():
    """The collector would otherwise walk all the imported code again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def isolated(request, tmp_path_factory, monkeypatch):
    """No test reads the user's config, store or keys, and none but the live ones can reach a paid API."""
    live = request.node.get_closest_marker("live")
    for name in list(os.environ):
        ours = name.startswith("COUNCIL_") and not name.startswith("COUNCIL_TEST_")
        if ours or (not live and (name.endswith("_API_KEY") or name.startswith(("OPENAI_", "ANTHROPIC_", "OTEL_")))):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home))
    monkeypatch.setenv("XDG_DATA_HOME", str(home))
    monkeypatch.setenv("COUNCIL_STORE", str(home / "council.db"))
    monkeypatch.setenv("COLUMNS", "200")
    if not live:
        monkeypatch.setenv("COUNCIL_NO_LIVE_CALLS", "1")


@pytest.fixture
def council(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Ran(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def lab_on(tmp_path):
    with ExitStack() as stack:
        yield lambda api: stack.enter_context(Lab(api, tmp_path))


@pytest.fixture(params=["openai", "anthropic"])
def wire(request, lab_on):
    """A loopback provider, once for each wire format."""
    return lab_on(request.param)


@pytest.fixture
def lab(lab_on):
    return lab_on("openai")


@pytest.fixture(scope="session")
def postgres():
    if not binaries():
        (pytest.fail if os.environ.get("COUNCIL_TEST_ALL") else pytest.skip)("needs PostgreSQL's programs")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def sandbox():
    """One that can run this Python."""
    try:
        return Sandbox().ready([Path(sys.prefix)])
    except InputError as error:
        (pytest.fail if os.environ.get("COUNCIL_TEST_ALL") else pytest.skip)(str(error))


@pytest.fixture
def shared_store(postgres, monkeypatch):
    """Makes a new PostgreSQL database the store of every command."""
    monkeypatch.setenv("COUNCIL_STORE", url := postgres.new_store())
    return url


@pytest.fixture
def serve(lab):
    with ExitStack() as stack:

        def start(*arguments, **config):
            served = Served(["--config", lab.config_file(**config), *arguments])
            stack.callback(served.kill)
            stack.enter_context(served.client)
            return served

        yield start
