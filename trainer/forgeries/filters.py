"""Picture operations that both forgery and ordinary damage are made of. Pictures are float32, 0 to 255."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from stream_detector.arrays import Floats, Pixels

ENLARGERS = (cv2.INTER_LINEAR, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4)


def to_pixels(picture: Floats) -> Pixels:
    return (picture + 0.5).clip(0, 255).astype(np.uint8)


def blurred(picture: Floats, sigma: float) -> Floats:
    if sigma < 4:
        return cv2.GaussianBlur(picture, (0, 0), sigma)
    small = cv2.resize(picture, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / 4), picture.shape[1::-1])


def sharpened(picture: Floats, sigma: float, amount: float) -> Floats:
    """A negative amount flattens."""
    return picture + amount * (picture - blurred(picture, sigma))


def smoothed(picture: Floats, strength: float) -> Floats:
    """Flattens skin and keeps edges, as beauty filters, denoisers and face restorers do."""
    return cv2.bilateralFilter(to_pixels(picture), 7, strength, 3).astype(np.float32)


def coarsened(picture: Floats, factor: float, rng: Generator) -> Floats:
    small = cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, picture.shape[1::-1], interpolation=ENLARGERS[rng.integers(len(ENLARGERS))])


def recoloured(picture: Floats, amount: float, rng: Generator) -> Floats:
    saturation = 1 + amount * rng.uniform(-0.3, 0.3)
    gains = (1 + amount * rng.uniform(-0.15, 0.15)) * (1 + amount * rng.uniform(-0.06, 0.06, 3))
    mix = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) * np.array([0.3, 0.59, 0.11]))
    return cv2.transform(picture, np.column_stack([mix, amount * (rng.uniform(-14, 14) + rng.uniform(-4, 4, 3))]))


def retoned(picture: Floats, rng: Generator) -> Floats:
    """Another camera's curve, and often dim or washed out."""
    curved = 255 * (picture.clip(0, 255) / 255) ** math.exp(rng.uniform(-0.45, 0.35))
    contrast = rng.uniform(0.55, 1.05)
    return curved * contrast + 255 * max(0, 1 - contrast) * rng.uniform(0, 0.6)


def ripples(size: int, cells: int, rng: Generator) -> Floats:
    """A smooth random field of about unit height."""
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (size, size), interpolation=cv2.INTER_CUBIC)


def warped(picture: Floats, reach_px: float, rng: Generator) -> Floats:
    size, cells = len(picture), int(rng.integers(3, 7))
    y, x = np.indices((size, size), np.float32)
    x, y = x + reach_px * ripples(size, cells, rng), y + reach_px * ripples(size, cells, rng)
    return cv2.remap(picture, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
