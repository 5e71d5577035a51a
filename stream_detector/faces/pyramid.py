"""An image pyramid laid out as one picture, so that P-Net needs no call for each scale."""

from typing import NamedTuple

import cv2
import numpy as np

from stream_detector.arrays import Pixels

WINDOW_PX = 12
"""P-Net looks through windows of this side, two pixels apart."""

LEVEL_RATIO = 0.618
"""Coarser than MTCNN's usual 0.709. It halves the work, and the second and third levels share a row."""

STRIP_PX = 256
"""P-Net takes this many rows at once. An 8K picture's mosaic in one piece costs 350 MB more, and is no faster."""


class Level(NamedTuple):
    pixels: Pixels
    left: int
    top: int


def reduced(picture: Pixels, width: int, height: int) -> Pixels:
    """Halving has a fast path that general area averaging lacks."""
    while picture.shape[1] >= 2 * width and picture.shape[0] >= 2 * height:
        rows, columns = picture.shape[0] // 2, picture.shape[1] // 2
        picture = cv2.resize(picture[: rows * 2, : columns * 2], (columns, rows), interpolation=cv2.INTER_AREA)
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_LINEAR)


def build_levels(picture: Pixels, min_face_px: float) -> list[Level]:
    """Every scale from the one where `min_face_px` fills a window, placed in rows at even offsets."""
    height, width = (side * WINDOW_PX / min_face_px for side in picture.shape[:2])
    row_width = width + 4
    levels = []
    left = top = bottom = 0
    while min(width, height) >= WINDOW_PX:
        picture = reduced(picture, round(width), round(height))
        if left + width > row_width:
            left, top = 0, bottom
        levels.append(Level(picture, left, top))
        left += _round_up(picture.shape[1], 2)
        bottom = max(bottom, top + _round_up(picture.shape[0], 2))
        width, height = width * LEVEL_RATIO, height * LEVEL_RATIO
    return levels


def mosaic(levels: list[Level]) -> Pixels:
    """Sizes are rounded up, because the network keeps kernels for each shape that it meets."""
    height = max(level.top + level.pixels.shape[0] for level in levels)
    width = max(level.left + level.pixels.shape[1] for level in levels)
    canvas = np.zeros((_round_up(height, 16), _round_up(width, 16), 3), np.uint8)
    for pixels, left, top in levels:
        canvas[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
    return canvas


def strips(canvas: Pixels) -> list[Pixels]:
    """Each window of the mosaic lies in exactly one strip."""
    shared = WINDOW_PX - 2
    return [canvas[top : top + STRIP_PX + shared] for top in range(0, len(canvas) - shared, STRIP_PX)]


def _round_up(number: int, step: int) -> int:
    return -(-number // step) * step
