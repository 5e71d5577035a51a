"""An upload's bytes to face crops. Workers and the trainer both run this, so their crops cannot differ."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from stream_detector.arrays import Floats, Pixels
from stream_detector.errors import Code, UploadError
from stream_detector.faces.geometry import Face, FaceFinder, cut, overlap
from stream_detector.faces.tracker import Tracker
from stream_detector.media.ahead import read_ahead
from stream_detector.media.container import Content, open_bytes, open_container, size_of, video_streams
from stream_detector.media.sampling import Moments
from stream_detector.media.video import Video
from stream_detector.model.manifest import Design
from stream_detector.settings import Judging, Limits
from stream_detector.verdicts.schema import Media

MIN_VISIBLE = 0.6
"""A face with less than this share of its box in the picture is not judged."""
SIZE_SLACK = 0.8
"""Boxes wobble, so a face at the size limit is judged even when it measures a little under."""


class Sample(NamedTuple):
    """A face in one frame. `box` is in fractions of the picture and `landmarks` in fractions of the crop."""

    track: int
    time_s: float
    box: tuple[float, float, float, float]
    landmarks: Floats
    crop: Pixels | None
    """None if the face is too small, or too far out of the picture, to be judged."""


@dataclass
class Reading:
    """How much of an upload has been read."""

    media: Media
    read_s: float = 0
    frames: int = 0
    damaged: bool = False
    decode_s: float = 0
    faces_s: float = 0
    """Time spent finding and cropping faces."""


@dataclass(frozen=True)
class Extraction:
    """What to look at in every upload."""

    judging: Judging
    limits: Limits
    design: Design

    @property
    def may_skim(self) -> bool:
        """A rate that was asked for is kept to the letter, and so is a method that counts frames."""
        usual = isinstance(self._sampling(seed=b""), Moments) and not self.judging.samples_per_s
        return usual and self.design.aggregation.rule != "frame_count"

    def sha256(self, content: Content) -> str:
        if not (size := size_of(content)):
            raise UploadError(Code.EMPTY, "the upload is empty")
        self.limits.check_size(size)
        with open_bytes(content) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def samples(
        self,
        content: Content,
        reading: Reading,
        finder: FaceFinder,
        threads: int = 1,
        on_progress: Callable[[], None] = lambda: None,
    ) -> Iterator[list[Sample]]:
        """The faces of each sampled frame. `reading` comes with the content's hash, and is filled in on the way.

        `on_progress` is called from the thread that decodes.
        """
        judging = self.judging
        sampling = self._sampling(seed=bytes.fromhex(reading.media.sha256 or ""))
        numbers = count()
        for video in self._videos(content, threads, on_progress):
            tracker = Tracker(finder, judging.min_face_px, judging.deep_every_s, numbers)
            with closing(read_ahead(video.pictures(sampling))) as pictures:
                for time_s, picture in pictures:
                    if not reading.frames:
                        shape = {"width": picture.shape[1], "height": picture.shape[0], "codec": video.codec}
                        reading.media = reading.media.model_copy(update=shape | {"duration_s": video.declared_s})
                    reading.frames += 1
                    started = time.monotonic()
                    samples = self._samples_in(picture, time_s, tracker)
                    reading.faces_s += time.monotonic() - started
                    yield samples
            reading.decode_s += video.decode_s
            reading.read_s = max(reading.read_s, video.read_s)
            reading.damaged |= video.damaged
            duration_s = max(reading.read_s, (video.declared_s or 0) if video.damaged else 0)
            reading.media = reading.media.model_copy(update={"duration_s": round(duration_s, 3)})

    def _sampling(self, seed: bytes) -> Moments | int:
        if self.judging.samples_per_s:
            return Moments(self.judging.samples_per_s, seed)
        usual = self.design.sampling
        return self.judging.every_nth_frame or usual.every_nth_frame or Moments(usual.samples_per_s, seed)

    def _videos(self, content: Content, threads: int, on_progress: Callable[[], None]) -> Iterator[Video]:
        with open_container(content, self.limits.max_pixels) as container:
            first, *others = video_streams(container)
            yield Video(container, first, self.limits, threads, on_progress)
        for index in others:
            with open_container(content, self.limits.max_pixels) as container:
                yield Video(container, index, self.limits, threads, on_progress)

    def _samples_in(self, picture: Pixels, time_s: float, tracker: Tracker) -> list[Sample]:
        faces = tracker.update(time_s, picture)
        if len(faces) > self.limits.max_faces:
            message = f"{len(faces)} faces at {time_s:.1f} s; the limit is {self.limits.max_faces} (max_faces)"
            raise UploadError(Code.TOO_MANY_FACES, message)
        return [self._sample(track, time_s, face, picture) for track, face in faces]

    def _sample(self, track: int, time_s: float, face: Face, picture: Pixels) -> Sample:
        height, width = picture.shape[:2]
        square = self.design.crop.square(face)
        visible = overlap(face.box, np.array([0, 0, width, height])) >= MIN_VISIBLE
        judgeable = visible and face.square.side >= SIZE_SLACK * self.judging.min_face_px
        box = tuple((face.box / (width, height, width, height)).clip(0, 1).round(4).tolist())
        crop = cut(picture, square, self.design.crop.size_px) if judgeable else None
        return Sample(track, time_s, box, square.to_fractions(face.landmarks), crop)
