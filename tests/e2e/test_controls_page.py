"""Runs the examples of docs/controls.md, and compares what they print with the page."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import BIN_DIR, PATIENCE, environment

PAGE = (Path(__file__).parents[2] / "docs/controls.md").read_text()
SECTIONS = {text.partition("\n")[0]: text for text in re.split(r"^#+ ", PAGE, flags=re.M)[1:]}


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, flags=re.M | re.S)


def squeeze(text):
    """The width of a table's columns is not part of an example."""
    return re.sub(" +", " ", text)


@pytest.mark.parametrize("title", [title for title in SECTIONS if "```console" in SECTIONS[title]])
def test_the_section_prints_what_it_shows(title, new_daemon, tmp_path):
    config = tmp_path / "spool.toml"
    config.write_text("".join(blocks(SECTIONS[title], "toml")))
    daemon = new_daemon("--config", config).start()
    (transcript,) = blocks(SECTIONS[title], "console")
    lines = transcript.splitlines(keepends=True)
    printed = subprocess.run(
        ["bash", "-c", "".join(line[2:] for line in lines if line.startswith("$ "))],
        env=environment(daemon.spool.env | {"PATH": f"{BIN_DIR}:{os.environ['PATH']}"}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
    ).stdout
    shown = squeeze("".join(line for line in lines if not line.startswith("$ ")))
    assert re.fullmatch(re.escape(shown).replace("…", ".*"), squeeze(printed)), printed
