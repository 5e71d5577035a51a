"""The pipeline's end of one worker process."""

import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Callable
from multiprocessing import Pipe
from typing import Any

from stream_detector.errors import Code, UploadError
from stream_detector.extraction import Reading, Sample
from stream_detector.faces.offload import FaceNetworks
from stream_detector.workers.messages import Job, Progress, Question, Setup

START_TIMEOUT_S = 120
CRASHES = (signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGFPE)
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Worker:
    def __init__(self, setup: Setup) -> None:
        self._connection, far_end = Pipe()
        with far_end:
            # A fresh interpreter, unlike multiprocessing's, does not run the caller's script again. Its own
            # process group keeps Ctrl-C from it, so that the service can drain.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "stream_detector.workers", str(far_end.fileno())],
                pass_fds=[far_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env=os.environ | ONE_THREAD,
                process_group=0,
            )
        self._connection.send(setup)
        self._stall_timeout_s = setup.extraction.limits.stall_timeout_s
        self._started = False
        self._sound = True

    @property
    def reusable(self) -> bool:
        return self._sound and self._process.poll() is None

    def wait_until_started(self) -> None:
        if not self._started:
            try:
                self._set_timeout(START_TIMEOUT_S)
                self._exchange(self._connection.recv)
            except UploadError as error:
                raise UploadError(Code.INTERNAL, f"a worker could not start: {error}", retryable=True) from error
            self._set_timeout(self._stall_timeout_s)
            self._started = True

    def extract(self, job: Job, on_samples: Callable[[list[Sample]], None], networks: FaceNetworks | None) -> Reading:
        """`on_samples` is also called with none, a few times a second. If a callable raises, the worker is retired."""
        self._sound = lowered = False
        self.wait_until_started()
        self._send(job._replace(may_ask=networks is not None))
        while isinstance(message := self._exchange(self._connection.recv), Progress | Question):
            if isinstance(message, Progress):
                lowered = message.lowered
                on_samples(message.samples)
            else:
                assert networks
                self._send(networks(*message))
        self._sound = not lowered
        if isinstance(message, UploadError):
            self._sound &= message.code != Code.OUT_OF_MEMORY
            raise message
        return message

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._connection.close()

    def _set_timeout(self, seconds: float) -> None:
        """On the socket itself, since a worker can also stop in the middle of a message."""
        self._timeout_s, timeval = seconds, struct.pack("ll", *divmod(max(1, round(seconds * 1e6)), 10**6))
        with socket.socket(fileno=os.dup(self._connection.fileno())) as end:
            end.setblocking(True)  # Whatever default timeout the calling program has set.
            for option in (socket.SO_RCVTIMEO, socket.SO_SNDTIMEO):
                end.setsockopt(socket.SOL_SOCKET, option, timeval)

    def _send(self, message: object) -> None:
        self._exchange(lambda: self._connection.send(message))

    def _exchange(self, step: Callable[[], Any]) -> Any:
        try:
            return step()
        except BlockingIOError:
            message = f"the decoder made no progress for {self._timeout_s:g} s (stall_timeout_s)"
            raise UploadError(Code.DECODER_HUNG, message) from None
        except (EOFError, OSError):
            raise self._death() from None

    def _death(self) -> UploadError:
        status = self._process.wait()
        if -status in CRASHES:
            return UploadError(Code.DECODER_CRASHED, f"the decoder crashed with {signal.Signals(-status).name}")
        message = f"the worker ended with status {status}; the machine may have run out of memory"
        return UploadError(Code.WORKER_KILLED, message, retryable=True)
