import pytest
from harness import Daemon


@pytest.fixture
def new_daemon(tmp_path):
    """Makes daemons that are not started yet, each on a new data directory unless one is given."""
    daemons = []

    def make(*args, env=None, data_dir=None):
        name = f"daemon{len(daemons)}"
        daemons.append(Daemon(data_dir or tmp_path / name, tmp_path / f"{name}.log", args, env))
        return daemons[-1]

    yield make
    for daemon in daemons:
        daemon.spool.close()
        if daemon.process:
            daemon.kill()
            # pytest shows this for a test that failed.
            print(daemon.log)


@pytest.fixture
def daemon(new_daemon):
    """A running daemon with default settings."""
    return new_daemon().start()


@pytest.fixture
def spool(daemon):
    """The command line, aimed at that daemon."""
    return daemon.spool
