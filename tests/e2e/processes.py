"""Looks at the processes that a daemon has started."""

from contextlib import suppress
from pathlib import Path


def _stat(pid):
    """The fields after the name, or none for a process that has gone."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return []


def state(pid):
    return "".join(_stat(pid)[:1])


def alive(pid):
    return state(pid) not in ("", "Z")


def parent(pid):
    return int(_stat(pid)[1])


def descendants(ancestor):
    parents = {int(path.name): _stat(path.name)[1:2] for path in Path("/proc").glob("[0-9]*")}
    found = [ancestor]
    for pid in found:
        found += [child for child, of in parents.items() if of == [str(pid)]]
    return found[1:]


def open_files(pid):
    files = set()
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            files.add(str(fd.readlink()))
    return files
