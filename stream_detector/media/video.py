"""One video stream, read from start to end, and an account of what could not be read."""

import bisect
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice

import av
from av.container import InputContainer

from stream_detector.arrays import Pixels
from stream_detector.errors import Code, UploadError
from stream_detector.media.picture import displayed, square_pixel_size
from stream_detector.media.sampling import Moments, on_screen
from stream_detector.settings import Limits

REORDER_PACKETS = 32
"""Twice the most that H.264 and HEVC may reorder."""
TIMED_FORMATS = {"mov", "matroska", "flv"}
"""Their packets carry the true time of display, and their clocks do not jump."""
JUMP_S = 10
"""A broadcast clock that leaps further than this was reset; players carry straight on."""
SLACK_S = 0.5


class Video:
    """`on_progress` is called for every packet, so that a caller can tell slow from stuck."""

    def __init__(
        self, container: InputContainer, index: int, limits: Limits, threads: int, on_progress: Callable[[], None]
    ) -> None:
        self._container, self._limits, self._on_progress = container, limits, on_progress
        self._stream = next(stream for stream in container.streams.video if stream.index == index)
        if self._stream.cctx is None:
            raise UploadError(Code.UNDECODABLE, "the video's codec is not supported")
        self._decoder = self._stream.cctx
        self._decoder.thread_type, self._decoder.thread_count = "AUTO", threads
        self._decoder.options = {"max_pixels": str(limits.max_pixels)}
        self._format = container.format.name.split(",")[0]
        self._tick_s = float(self._stream.time_base)
        self._frame_s = 1 / float(self._stream.guessed_rate or 25)
        self._pixel_aspect = float(self._stream.sample_aspect_ratio or 1)
        self._file_start_s = (container.start_time or 0) / av.time_base
        self._origin_s = self._file_start_s
        self._packets_end_s = self._file_end_s = 0.0
        self.codec: str = self._decoder.codec.canonical_name
        self.read_s = self.decode_s = 0.0
        self.damaged = False
        self.declared_s = self._declared_s()
        self._check_size(self._decoder.width, self._decoder.height)
        self._check_duration(self.declared_s or 0)

    def pictures(self, sampling: Moments | int) -> Iterator[tuple[float, Pixels]]:
        """Upright pictures with their times: those on screen at the moments, or every Nth."""
        if isinstance(sampling, Moments):
            chosen = on_screen(self._frames(sampling), sampling)
        else:
            chosen = ((start_s, frame) for start_s, _, frame in islice(self._frames(None), 0, None, sampling))
        resumed = time.monotonic()
        for time_s, frame in chosen:
            self._check_size(frame.width, frame.height)
            picture = displayed(frame, self._pixel_aspect)
            self.decode_s += time.monotonic() - resumed
            yield time_s, picture
            resumed = time.monotonic()
        self.decode_s += time.monotonic() - resumed
        if not self.read_s:
            self._check_size(self._decoder.width, self._decoder.height)
            message = f"no frame of the {self.codec} video could be decoded; it is damaged, encrypted or too large"
            raise UploadError(Code.UNDECODABLE, message)
        if self._format in TIMED_FORMATS:
            self.read_s = max(self.read_s, self._packets_end_s)
        self.damaged |= self._ended_early()

    def _frames(self, moments: Moments | None) -> Iterator[tuple[float, float, av.VideoFrame]]:
        """(start, end, frame) on a clock that never runs backwards."""
        previous_s = -math.inf
        for frame in self._decoded(moments):
            stamp = frame.best_effort_timestamp
            start_s = self.read_s if stamp is None else stamp * self._tick_s - self._origin_s
            if start_s < previous_s or (self._format.startswith("mpeg") and start_s > self.read_s + JUMP_S):
                self._origin_s += start_s - self.read_s
                start_s = self.read_s
            previous_s = start_s = max(start_s, 0)
            self._check_duration(start_s)
            self.damaged |= frame.is_corrupt or bool(frame.decode_error_flags)
            self.read_s = start_s + (frame.duration * self._tick_s or self._frame_s)
            yield start_s, self.read_s, frame

    def _decoded(self, moments: Moments | None) -> Iterator[av.VideoFrame]:
        """A frame that is never on screen at a moment, and that no other frame is built on, is not decoded."""
        skipping = self._format in TIMED_FORMATS and self.codec in ("h264", "hevc")
        for packet, start_s, end_s in self._spans():
            wanted = (
                not (moments and skipping) or self._origin_s != self._file_start_s or moments.any_in(start_s, end_s)
            )
            self._decoder.skip_frame = "DEFAULT" if wanted else "NONREF"
            yield from self._decode(packet)
        yield from self._decode(None)

    def _decode(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        try:
            return self._decoder.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            self.damaged = True
            return []

    def _spans(self) -> Iterator[tuple[av.Packet, float, float]]:
        """Each packet with the time that it is on screen. Durations lie when frames are reordered, so look ahead."""
        packets = self._packets()
        window: deque[av.Packet] = deque()
        stamps: list[int] = []
        while True:
            for packet in islice(packets, REORDER_PACKETS + 1 - len(window)):
                window.append(packet)
                bisect.insort(stamps, packet.pts or 0)
            if not window:
                return
            del stamps[: -3 * REORDER_PACKETS]
            packet = window.popleft()
            following = bisect.bisect_right(stamps, packet.pts or 0)
            start_s = (packet.pts or 0) * self._tick_s - self._file_start_s
            end_s = stamps[following] * self._tick_s - self._file_start_s if following < len(stamps) else math.inf
            yield packet, start_s, min(end_s, start_s + self._limits.max_duration_s)

    def _packets(self) -> Iterator[av.Packet]:
        try:
            for packet in self._container.demux():
                self._on_progress()
                end_s = ((packet.pts or 0) + (packet.duration or 0)) * float(packet.time_base) - self._file_start_s
                self._file_end_s = max(self._file_end_s, end_s)
                if packet.stream_index == self._stream.index and packet.size:
                    # Joining two transport streams marks a sound packet too. The decoder reports real damage.
                    self.damaged |= packet.is_corrupt and self._format != "mpegts"
                    if not packet.is_discard:
                        self._packets_end_s = max(self._packets_end_s, end_s)
                    yield packet
        except MemoryError:
            raise
        except (av.FFmpegError, OSError):
            self.damaged = True

    def _declared_s(self) -> float | None:
        """The length that the header promises. Other formats' lengths are measured from the bytes that are there."""
        if self._format == "avi":
            return self._stream.frames * self._tick_s or None
        if self._format == "mov" and self._stream.duration:
            return self._stream.duration * self._tick_s
        if self._container.duration and self._container.duration_estimation_method == "stream":
            return self._container.duration / av.time_base
        return None

    def _ended_early(self) -> bool:
        """A cut-off file often ends with no error. Most headers give the longest stream's length, not the video's."""
        reached_s = self.read_s if self._format in ("mov", "avi") else self._file_end_s + max(self._file_start_s, 0)
        return reached_s + max(SLACK_S, 1.5 * self._frame_s) < (self.declared_s or 0)

    def _check_size(self, stored_width: int, stored_height: int) -> None:
        width, height = square_pixel_size(stored_width, stored_height, self._pixel_aspect)
        if max(width, stored_width) * height > self._limits.max_pixels:
            message = f"the picture is {width}x{height}; the limit is {self._limits.max_pixels:,} pixels (max_pixels)"
            raise UploadError(Code.TOO_MANY_PIXELS, message)

    def _check_duration(self, seconds: float) -> None:
        if seconds > self._limits.max_duration_s:
            message = f"the video lasts {seconds:,.0f} s or more; the limit is {self._limits.max_duration_s:,.0f} s"
            raise UploadError(Code.TOO_LONG, f"{message} (max_duration_s)")
