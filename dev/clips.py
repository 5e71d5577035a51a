"""Synthetic clips from two public-domain photographs: Eileen Collins (NASA) and Grace Hopper (US Navy)."""

import io
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import av
import cv2
import matplotlib
import numpy as np
from skimage import data

from stream_detector.arrays import Pixels

LANDMARKS = {
    "collins": np.array([[203, 101], [247, 103], [224, 127], [202, 141], [245, 143]], np.float32),
    "hopper": np.array([[222, 191], [307, 187], [267, 238], [228, 277], [305, 274]], np.float32),
}


@cache
def photograph(name: str = "collins") -> Pixels:
    """512 by 512."""
    if name == "collins":
        return np.asarray(data.astronaut())
    path = Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")
    return np.ascontiguousarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)[:512])


def manipulated(name: str = "collins") -> Pixels:
    """The face, made coarse and pasted back a little out of place, as a cheap face swap leaves it."""
    picture, points = photograph(name).astype(np.float32), LANDMARKS[name]
    span = math.dist(points[0], points[1])
    coarse = cv2.resize(cv2.resize(picture, None, fx=13 / span, fy=13 / span, interpolation=cv2.INTER_AREA), (512, 512))
    coarse = np.roll(coarse, round(span / 25), 1) * (1.04, 0.97, 0.92)
    centre, axes = points.mean(0).round().astype(int).tolist(), (round(0.85 * span), round(1.0 * span))
    mask = cv2.GaussianBlur(
        cv2.ellipse(np.zeros((512, 512), np.float32), centre, axes, 0, 0, 360, 1, -1), (0, 0), span / 25
    )
    return np.asarray((picture + (coarse - picture) * mask[..., None]).clip(0, 255), np.uint8)


def scenery() -> Pixels:
    y, x = np.indices((512, 512))
    return np.dstack([x // 3, 90 + 60 * np.sin(x / 40 + y / 25), 255 - y // 3]).astype(np.uint8)


def drifting(picture: Pixels, seconds: float, rate: int = 10) -> Iterator[Pixels]:
    """As from a hand-held camera."""
    for number in range(round(seconds * rate)):
        time_s = number / rate
        shift = np.array([[1, 0, round(10 * math.sin(time_s))], [0, 1, round(5 * math.sin(1.7 * time_s))]], np.float32)
        yield cv2.warpAffine(picture, shift, picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def encode(pictures: Iterable[Pixels], rate: int = 10, container: str = "mp4", crf: int = 20) -> bytes:
    """H.264, with a key frame every second."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", container) as output:
        stream: Any = output.add_stream(
            "libx264", Fraction(rate), {"preset": "veryfast", "crf": str(crf), "g": str(rate)}
        )
        for number, picture in enumerate(pictures):
            if number == 0:
                stream.cctx.height, stream.cctx.width = picture.shape[:2]
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(picture))))
        output.mux(stream.encode(None))
    return buffer.getvalue()


def still(picture: Pixels, suffix: str = ".jpg") -> bytes:
    return bytes(cv2.imencode(suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1])
