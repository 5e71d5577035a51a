"""Decoding in a thread of its own, so that it goes on while a picture is searched for faces."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

from stream_detector.arrays import Pixels

AHEAD_BYTES = 2**25
"""Five pictures at 1080p, which outlast a full search, and none at 8K, where memory is short."""
MOST_AHEAD = 5


def read_ahead(pictures: Iterator[tuple[float, Pixels]]) -> Generator[tuple[float, Pixels]]:
    """The same pictures, and the same error in the same place. Close this before the container that is being read."""
    thread = ThreadPoolExecutor(1, "decode")
    try:
        coming = deque([thread.submit(next, pictures, None)])
        while timed := coming.popleft().result():
            room = min(MOST_AHEAD, AHEAD_BYTES // timed[1].nbytes)
            coming.extend(thread.submit(next, pictures, None) for _ in range(room - len(coming)))
            yield timed
            coming = coming or deque([thread.submit(next, pictures, None)])
    finally:
        thread.shutdown(cancel_futures=True)
