"""A worker process. It takes one upload at a time from the socket whose descriptor is its argument."""

import os
import resource
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

import cv2

from stream_detector.arrays import Floats, Pixels
from stream_detector.errors import Code, UploadError
from stream_detector.extraction import Extraction, Reading, Sample
from stream_detector.faces.cascade import Cascade
from stream_detector.faces.geometry import FaceFinder
from stream_detector.faces.networks import load_finder
from stream_detector.faces.offload import offloaded
from stream_detector.verdicts.schema import Media
from stream_detector.workers.messages import Job, Progress, Question, Setup

SIGN_OF_LIFE_S = 0.25
LONG_VIDEO_S, LONG_WORK_S = 300, 20
"""Past either, an upload is long, and its worker takes only what processor time the others leave."""


class Work:
    def __init__(self, job: Job, connection: Connection) -> None:
        self._job, self._connection = job, connection
        self._reading = Reading(Media(sha256=job.sha256))
        self._signed_at, self._cpu_before_s = time.monotonic(), time.process_time()
        self._lowered = False
        self._sending = threading.Lock()  # The thread that decodes gives signs of life too.

    def run(self, extraction: Extraction, finder: FaceFinder) -> Reading:
        if self._job.may_ask and isinstance(finder, Cascade):
            finder = offloaded(finder, self._ask)
        for samples in extraction.samples(self._job.content, self._reading, finder, self._job.threads, self._report):
            self._report(samples)
        return self._reading

    def _ask(self, network: str, squares: Pixels) -> Floats:
        with self._sending:
            self._connection.send(Question(network, squares))
        return self._connection.recv()

    def _report(self, samples: list[Sample] | None = None) -> None:
        if not samples and time.monotonic() - self._signed_at < SIGN_OF_LIFE_S:
            return
        long_video = (self._reading.media.duration_s or 0) > LONG_VIDEO_S
        with self._sending:
            if not self._lowered and (long_video or time.process_time() - self._cpu_before_s > LONG_WORK_S):
                self._lowered = True
                _lower_priority()
            self._connection.send(Progress(samples or [], self._lowered))
            self._signed_at = time.monotonic()


def _lower_priority() -> None:
    """Linux keeps a priority for each thread."""
    niceness = os.nice(0) + 12
    for thread in [0, *(int(task.name) for task in Path("/proc/self/task").glob("*"))]:
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, thread, niceness)


def _cap_memory(limit_bytes: int) -> None:
    """If the machine runs out first, the kernel should choose this process and not the service."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(ValueError):  # A lower cap is already in force.
        resource.setrlimit(resource.RLIMIT_DATA, (limit_bytes, limit_bytes))


def _outcome(work: Work, extraction: Extraction, finder: FaceFinder) -> Reading | UploadError:
    try:
        return work.run(extraction, finder)
    except UploadError as error:
        return error
    except Exception as error:
        if isinstance(error, MemoryError) or "failed to allocate" in str(error).lower():
            limit = extraction.limits.max_worker_memory.human_readable()
            return UploadError(Code.OUT_OF_MEMORY, f"decoding needs over {limit} of memory (max_worker_memory)")
        return UploadError(Code.UNDECODABLE, f"the video could not be processed: {type(error).__name__}: {error}")


def main() -> None:
    cv2.setNumThreads(1)
    with Connection(int(sys.argv[1])) as connection, suppress(EOFError, ConnectionError):
        setup: Setup = connection.recv()
        finder = load_finder(setup.extraction.design.detector, setup.cache_dir)
        _cap_memory(setup.extraction.limits.max_worker_memory)
        connection.send(None)
        while True:
            connection.send(_outcome(Work(connection.recv(), connection), setup.extraction, finder))


if __name__ == "__main__":
    main()
