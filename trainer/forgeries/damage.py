"""What cameras, filters and re-uploads do to any video. A real and its fake get the same."""

import av
import cv2
import numpy as np
from numpy.random import Generator

from stream_detector.arrays import Floats, Pixels
from stream_detector.faces.geometry import Square, cut
from trainer.forgeries import filters
from trainer.forgeries.forge import Forgery

EYES_Y, EYES_APART = 0.32, 0.35
"""Where the eyes are in an aligned crop, as fractions of it."""


def damaged(forgery: Forgery, severity: float, rng: Generator) -> tuple[Pixels, Pixels, Floats]:
    """The real, the fake and the mask, filmed at some size, compressed, and cropped again. `severity` is 0 to 1.

    Each is filmed by itself, with the same draws. In one picture they would bleed into each other, and lie
    differently on the codec's grid, and a model would read the label from that.
    """
    size, seed = len(forgery.real), rng.integers(2**32)
    forgery = _grimacing(forgery, rng) if rng.random() < 0.5 * severity**2 else forgery
    forgery = _squinting(forgery, rng) if rng.random() < 0.4 * severity**2 else forgery
    filmed = [_filmed(picture, severity, np.random.default_rng(seed)) for picture in (forgery.real, forgery.fake)]
    x, y, scale, angle = *rng.normal(0.5, 0.015, 2), rng.uniform(0.9, 1.04), rng.normal(0, 0.04)
    real, fake, mask = (
        cut(picture, Square(x * len(picture), y * len(picture), scale * len(picture), angle), size)
        for picture in (*filmed, filters.to_pixels(forgery.mask * 255))
    )
    flip = np.s_[:, :: rng.choice([1, -1])]
    return real[flip], fake[flip], (mask[flip] / 255).astype(np.float32)


def _filmed(picture: Floats, severity: float, rng: Generator) -> Pixels:
    picture = _filtered(picture, severity, rng)
    zoom = np.exp(rng.uniform(np.log(1 - 0.72 * severity), 0)) if rng.random() < 0.45 else rng.uniform(0.9, 1.5)
    side = 2 * round(len(picture) * zoom / 2)
    picture = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    if rng.random() < 0.3:
        picture += rng.standard_normal((side, side, 1), np.float32) * rng.uniform(0.5, 5 * severity + 1)
    pixels = _compressed(filters.to_pixels(picture), severity * min(1, 0.5 + 0.5 * zoom), rng)
    if rng.random() < 0.3:  # Most videos have been uploaded before.
        pixels = _compressed(np.roll(pixels, int(rng.integers(1, 4)), 1), severity, rng)
    return pixels


def _grimacing(forgery: Forgery, rng: Generator) -> Forgery:
    """Photographs pose, and videos catch faces in mid-word. Both labels are pulled about, so shape says nothing."""
    reach_px, seed = len(forgery.mask) * rng.uniform(0.005, 0.025), rng.integers(2**32)
    return Forgery(*(filters.warped(picture, reach_px, np.random.default_rng(seed)) for picture in forgery))


def _squinting(forgery: Forgery, rng: Generator) -> Forgery:
    """Narrow, pale eyes on both labels. Otherwise they pass for a blurred swap, and men and the old are flagged."""
    size = len(forgery.mask)
    y, x = np.indices((size, size), np.float32)
    below, aside = y / size - EYES_Y, np.abs(x / size - 0.5) - EYES_APART / 2
    near = np.exp(-((below / 0.07) ** 2) - (aside / 0.13) ** 2)
    rows = (y + size * rng.uniform(0, 1.2) * below * near).astype(np.float32)
    fading = rng.uniform(0.1, 0.6) * near[..., None]
    narrowed = (cv2.remap(picture, x, rows, cv2.INTER_LINEAR) for picture in (forgery.real, forgery.fake))
    real, fake = (picture + fading * (filters.blurred(picture, 6) - picture) for picture in narrowed)
    return Forgery(real, fake, forgery.mask)


def _filtered(picture: Floats, severity: float, rng: Generator) -> Floats:
    if rng.random() < 0.25:
        picture = filters.retoned(picture, rng)
    if rng.random() < 0.7:
        picture = filters.recoloured(picture, 0.5 + 0.8 * severity, rng)
    if rng.random() < 0.4 * severity:  # Uneven light, or blotchy skin.
        cells = int(rng.integers(3, 14))
        picture = picture * (1 + 0.2 / cells**0.7 * filters.ripples(len(picture), cells, rng))[..., None]
    if rng.random() < 0.25 * severity:  # Hard studio light, which deepens every line.
        picture = filters.sharpened(picture, rng.uniform(3, 8), rng.uniform(0.2, 0.8))
    if rng.random() < 0.2 * severity:  # Motion.
        length = int(rng.integers(2, int(4 + 3 * severity)))
        picture = cv2.blur(picture, (length, 1) if rng.random() < 0.5 else (1, length))
    if rng.random() < 0.4:  # Video is denoised more than photographs are.
        share, strength = rng.uniform(0.4, 1), rng.uniform(5, 10 + 20 * severity)
        picture = picture + share * (filters.smoothed(picture, strength) - picture)
    if rng.random() < 0.12:
        picture = filters.blurred(picture, rng.uniform(0.5, 0.6 + 1.2 * severity))
    if rng.random() < 0.1 + 0.2 * severity:
        picture = filters.sharpened(picture, rng.uniform(0.7, 2), rng.uniform(0.3, 1.3))
    return picture


def _compressed(picture: Pixels, severity: float, rng: Generator) -> Pixels:
    kind = rng.random()
    if kind < 0.6:
        # A frame that is predicted from another pose keeps what stood still, and smears what moved.
        before = [_moved(picture, rng)] * (rng.random() < 0.5)
        return _through_h264([*before, picture], round(rng.uniform(17, 24 + 16 * severity)))
    if kind < 0.85:
        quality = round(rng.uniform(90 - 60 * severity, 95))
        encoded = cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        return cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
    return picture


def _moved(picture: Pixels, rng: Generator) -> Pixels:
    side = len(picture)
    matrix = cv2.getRotationMatrix2D((side / 2, side / 2), rng.normal(0, 3), rng.uniform(0.96, 1.04))
    return cv2.warpAffine(picture, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)


def _through_h264(pictures: list[Pixels], quantiser: int) -> Pixels:
    """The last of them."""
    encoder = av.CodecContext.create("libx264", "w")
    encoder.height, encoder.width = pictures[0].shape[:2]
    encoder.pix_fmt, encoder.thread_count = "yuv420p", 1
    encoder.options = {"qp": str(quantiser), "preset": "veryfast", "tune": "zerolatency", "x264-params": "ipratio=1"}
    frames = [av.VideoFrame.from_ndarray(cv2.cvtColor(p, cv2.COLOR_RGB2YUV_I420), "yuv420p") for p in pictures]
    packets = [packet for frame in (*frames, None) for packet in encoder.encode(frame)]
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_count = 1
    *_, frame = [frame for packet in (*packets, None) for frame in decoder.decode(packet)]
    return np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)
