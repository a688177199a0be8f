"""Replays what the JDK's ThreadPoolExecutor did, through the command line.

`sleep` stands in for a task that holds its thread, and a cancel for its end.
"""

import json
from pathlib import Path

import pytest
from harness import short, wait_until

TRACES = Path(__file__).parents[1] / "core/jdk_traces/traces.jsonl"
SCENARIOS = [json.loads(line) for line in TRACES.read_text().splitlines()]
STAND_INS = {"succeeded": "cancelled", "failed": "cancelled", "caller-ran": "succeeded"}


def sample():
    """For each policy, on a hand-off and on a queue, the scenario with the most kinds of step."""
    by_variety = sorted(SCENARIOS, key=lambda s: len({step["op"] for step in s["steps"]}))
    return {f"{s['on_full']}-{'queue' if s['queue'] else 'hand-off'}": s for s in by_variety}


def perform(spool, step, ids):
    match step["op"]:
        case "submit":
            fate = step["tasks"][step["task"]]
            duration = "0s" if fate == "caller-ran" else "1h"
            done = spool("submit", "p", "sleep", duration, status=int(fate == "rejected"))
            ids.append(done.stdout.decode().strip())
        case "finish" | "fail" | "cancel":
            spool("task", "cancel", ids[step["task"]])
        case "resize":
            spool("pool", "update", "p", "--core", step["core"], "--max", step["max"])
        case "expire":
            spool("pool", "update", "p", "--keep-alive", "1ms")
            spool.await_stats("p", threads=step["threads"])
            spool("pool", "update", "p", "--keep-alive", "1h")
        case "shutdown":
            spool("pool", "shutdown", "p")
        case "shutdown-now":
            spool("pool", "shutdown", "p", "--now")


def task_states(spool, ids):
    states = {task["id"]: short(task["state"]) for task in spool.json_lines("task", "list", "p")}
    return [states.get(task_id, "rejected") for task_id in ids]


@pytest.mark.parametrize("scenario", sample().values(), ids=sample())
def test_the_pool_follows_the_jdk(spool, scenario):
    settings = [
        f"--{key.replace('_', '-')}={scenario[key]}" for key in ("core", "max", "queue", "on_full")
    ]
    timeout = "--core-timeout" if scenario["core_timeout"] else "--no-core-timeout"
    spool("pool", "create", "p", "--keep-alive=1h", timeout, *settings)
    ids = []
    for step in scenario["steps"]:
        perform(spool, step, ids)
        tasks = [STAND_INS.get(state, state) for state in step["tasks"]]
        wait_until(lambda tasks=tasks: task_states(spool, ids) == tasks, step)
        counts = {name: step[name] for name in ("threads", "active", "queued")}
        spool.await_stats("p", state=step["phase"], largest_threads=step["largest"], **counts)
