"""What passes between the pipeline and a worker. A job ends with its `Reading` or its `UploadError`."""

from pathlib import Path
from typing import NamedTuple

from stream_detector.arrays import Pixels
from stream_detector.extraction import Extraction, Sample
from stream_detector.media.container import Content


class Setup(NamedTuple):
    extraction: Extraction
    cache_dir: Path


class Job(NamedTuple):
    content: Content
    sha256: str
    threads: int
    may_ask: bool = False
    """Whether the pipeline answers questions."""


class Question(NamedTuple):
    """For a face network on the GPU. The worker waits for the answer."""

    network: str
    squares: Pixels


class Progress(NamedTuple):
    """Sent for each frame with faces, and now and then without, as a sign of life."""

    samples: list[Sample]
    lowered: bool
    """The worker gave up its priority, which a process cannot take back."""
