"""A copy of a video as H.264 in MP4, upright, with its sound, and with a labelled box on each face."""

import heapq
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from stream_detector.arrays import Pixels
from stream_detector.faces.pyramid import reduced
from stream_detector.media.container import open_container, video_streams
from stream_detector.media.video import Video
from stream_detector.settings import Limits
from stream_detector.verdicts.judge import Judgement

Draw = Callable[[float, Pixels], None]
TICK = Fraction(1, 90_000)
ENCODING = {"preset": "ultrafast", "crf": "25", "x264-params": "cabac=1:deblock=1:colormatrix=smpte170m"}
"""A third of `veryfast`'s time, for up to three times the bytes. The matrix is OpenCV's; players guess another."""
SOUND_RATE = 48_000
REACH_S = 0.75
"""A box is drawn up to this far from a sample of its face."""
COLOURS = {"fake": (215, 40, 30), "real": (30, 110, 200)}


def boxes_of(judgement: Judgement) -> Draw:
    verdict = judgement.verdict
    tracks = [(np.array(track.times_s), np.array(track.boxes).T) for track in judgement.tracks]

    def draw(time_s: float, picture: Pixels) -> None:
        height, width = picture.shape[:2]
        for face, (times_s, edges) in zip(verdict.faces, tracks, strict=True):
            after = np.searchsorted(times_s, time_s)
            if np.abs(times_s[max(0, after - 1) : after + 1] - time_s).min() <= REACH_S:
                box = np.array([np.interp(time_s, times_s, edge) for edge in edges]) * (width, height, width, height)
                label = "fake" if face.score >= verdict.policy.review_at else "real"
                _label(
                    picture,
                    box.round().astype(int).tolist(),
                    f"{face.track + 1} {label} {face.score:.3f}",
                    COLOURS[label],
                )

    return draw


def _label(picture: Pixels, box: list[int], text: str, colour: tuple[int, int, int]) -> None:
    left, top, right, bottom = box
    scale = max(0.45, min(picture.shape[:2]) / 900)
    weight = max(1, round(1.6 * scale))
    (text_width, text_height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, weight)
    base = max(top, text_height + 2 * below)
    cv2.rectangle(picture, (left, top), (right, bottom), colour, 2 * weight)
    cv2.rectangle(picture, (left, base - text_height - 2 * below), (left + text_width + 8, base), colour, cv2.FILLED)
    cv2.putText(
        picture, text, (left + 4, base - below), cv2.FONT_HERSHEY_SIMPLEX, scale, (255,) * 3, weight, cv2.LINE_AA
    )


def write_copy(source: Path, target: Path, limits: Limits, draw: Draw | None = None, longest_px: int = 4096) -> None:
    with (
        open_container(source, limits.max_pixels) as seen,
        open_container(source, limits.max_pixels) as heard,
        target.open("wb") as file,
        av.open(file, "w", "mp4") as output,
    ):
        pictures = Video(seen, video_streams(seen)[0], limits, 0, lambda: None).pictures(1)
        first = next(pictures)
        height, width = first[1].shape[:2]
        zoom = min(1, longest_px / max(width, height))
        video: Any = output.add_stream("libx264", 30, ENCODING)
        encoder = video.cctx
        encoder.width, encoder.height = (2 * max(1, round(side * zoom / 2)) for side in (width, height))
        encoder.time_base, encoder.thread_type = TICK, "AUTO"
        timelines = [_pictures(chain([first], pictures), video, draw)]
        if any(stream.codec_context for stream in heard.streams.audio[:1]):
            timelines.append(_sounds(heard, output.add_stream("aac", SOUND_RATE, layout="stereo")))
        for _, stream, frame in heapq.merge(*timelines, key=lambda timed: timed[0]):
            output.mux(stream.encode(frame))
        streams: Any = output.streams
        for stream in streams:
            output.mux(stream.encode(None))


def _pictures(
    pictures: Iterator[tuple[float, Pixels]], stream: Any, draw: Draw | None
) -> Iterator[tuple[float, Any, Any]]:
    stamp = -1
    for time_s, picture in pictures:
        if draw:
            draw(time_s, picture := np.ascontiguousarray(picture))
        fitted = reduced(picture, stream.cctx.width, stream.cctx.height)
        frame = av.VideoFrame.from_ndarray(cv2.cvtColor(fitted, cv2.COLOR_RGB2YUV_I420), "yuv420p")
        frame.pts = stamp = max(stamp + 1, round(time_s / TICK))
        frame.time_base = TICK
        yield time_s, stream, frame


def _sounds(container: Any, stream: Any) -> Iterator[tuple[float, Any, Any]]:
    """Sound runs on from where it starts. What cannot be decoded is left out."""
    resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
    position = None
    with suppress(av.FFmpegError):
        for decoded in container.decode(audio=0):
            if position is None:
                position = max(
                    0, round(((decoded.time or 0) - (container.start_time or 0) / av.time_base) * SOUND_RATE)
                )
            kind = decoded.format.name, decoded.layout.name, decoded.sample_rate
            for frame in resamplers.setdefault(kind, av.AudioResampler("fltp", "stereo", SOUND_RATE)).resample(decoded):
                frame.pts, frame.time_base = position, Fraction(1, SOUND_RATE)
                position += frame.samples
                yield position / SOUND_RATE, stream, frame
