"""Gathers the crops of many uploads into batches for the engine."""

import itertools
import math
import queue
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from stream_detector import metrics
from stream_detector.arrays import Floats, Pixels
from stream_detector.errors import Code, UploadError
from stream_detector.runtime.engine import Engine


class Scored(NamedTuple):
    logits: Floats
    seconds: float
    """This crop's share of its batch's time."""


class Request(NamedTuple):
    crop: Pixels
    result: Future[Scored]
    deadline: float


class Batcher:
    """A batch runs when it is full, or when its first crop has waited `wait_s`."""

    def __init__(self, engine: Engine, wait_s: float) -> None:
        self._engine, self._wait_s = engine, wait_s
        self._requests: queue.PriorityQueue[tuple[float, int, Request | None]] = queue.PriorityQueue()
        self._arrivals = itertools.count()
        self._threads = [
            threading.Thread(target=self._serve, name="ensemble", daemon=True) for _ in range(engine.lanes)
        ]
        metrics.queue_depth.labels("crops").set_function(self._requests.qsize)
        for thread in self._threads:
            thread.start()

    def submit(self, crop: Pixels, patience_s: float = 0) -> Future[Scored]:
        """Crops that come up to `patience_s` later may go first. None after that, so no upload starves."""
        request = Request(crop, Future(), time.monotonic() + self._wait_s)
        self._put(request.deadline + patience_s, request)
        return request.result

    def close(self) -> None:
        self._put(math.inf, None)
        for thread in self._threads:
            thread.join()

    def _serve(self) -> None:
        while first := self._take(None):
            batch = [first]
            with suppress(queue.Empty):
                while len(batch) < self._engine.batch and (more := self._take(first.deadline)):
                    batch.append(more)
            self._run(batch)

    def _put(self, due: float, request: Request | None) -> None:
        self._requests.put((due, next(self._arrivals), request))

    def _take(self, deadline: float | None) -> Request | None:
        *_, request = self._requests.get(timeout=deadline and max(0, deadline - time.monotonic()))
        if request is None:
            self._put(math.inf, None)  # Every thread must see the end.
        return request

    def _run(self, batch: list[Request]) -> None:
        started = time.monotonic()
        try:
            rows, failure = self._engine.run(np.stack([request.crop for request in batch])), "a score was not a number"
        except Exception as error:
            rows, failure = np.full((len(batch), 1), np.nan), f"{type(error).__name__}: {error}"
        seconds = time.monotonic() - started
        metrics.batch_fill.observe(len(batch) / self._engine.batch)
        metrics.crops.inc(len(batch))
        metrics.ensemble_busy.inc(seconds / self._engine.lanes)
        for request, logits in zip(batch, rows, strict=True):
            if np.isfinite(logits).all():
                request.result.set_result(Scored(logits, seconds / len(batch)))
            else:
                message = f"the ensemble failed: {failure}"
                request.result.set_exception(UploadError(Code.MODEL_FAILED, message, retryable=True))
