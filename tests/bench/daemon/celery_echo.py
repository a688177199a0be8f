"""Celery's side of the isolated echo: the worker's app, and when run, its client."""

import os
import sys
import time

from celery import Celery
from celery.result import ResultSet

REDIS = "redis+socket://" + os.environ["BENCH_REDIS_SOCKET"]

app = Celery(broker=REDIS, backend=REDIS)
app.conf.update(worker_prefetch_multiplier=128, task_serializer="json", result_expires=None)


@app.task(name="echo")
def echo(text: str) -> str:
    return text


def rate(count: int) -> float:
    inputs = [f"{number:064}" for number in range(count)]
    start = time.perf_counter()
    with app.producer_or_acquire() as producer:
        results = [echo.apply_async((text,), producer=producer) for text in inputs]
    if ResultSet(results).join_native(timeout=60) != inputs:
        raise SystemExit("a result is wrong")
    return count / (time.perf_counter() - start)


if __name__ == "__main__":
    rate(20)  # Waits for the worker, and warms up.
    print(rate(int(sys.argv[1])))
