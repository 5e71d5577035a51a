"""One real crop to a pseudo-fake: new content, pasted through a mask."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from stream_detector.arrays import Floats, Pixels
from trainer.forgeries import filters
from trainer.forgeries.masks import LIP_OUTLINES, SWAP_OUTLINES, draw_mask


class Portrait(NamedTuple):
    crop: Pixels
    landmarks: Floats


class Forgery(NamedTuple):
    real: Floats
    fake: Floats
    mask: Floats


def self_blend(face: Portrait, rng: Generator) -> Forgery:
    """The face over itself, with the mismatches of colour, sharpness and shape that a swap leaves."""
    real = face.crop.astype(np.float32)
    retextured = rng.random() < 0.85
    content = _retextured(real, rng) if retextured else real
    if not retextured or rng.random() < 0.3:
        content = filters.recoloured(content, rng.uniform(0.3, 0.9), rng)
    if not retextured or rng.random() < 0.3:
        content = _misplaced(content, rng)
    return _pasted(real, content, face.landmarks, 0.22, rng)


def swap(face: Portrait, donors: list[Portrait], rng: Generator) -> Forgery:
    """A mean of faces, fitted by landmarks and lit like the one that it covers.

    Generators err towards the typical: smooth, even and symmetric. A single donor looks odd instead, and a
    model that learns oddness flags every wrinkled or grimacing real face.
    """
    real, size = face.crop.astype(np.float32), len(face.crop)
    mirrored = Portrait(face.crop[:, ::-1], face.landmarks[[1, 0, 2, 4, 3]] * (-1, 1) + (1, 0))
    others = np.mean([_fitted(donor, face) for donor in donors], 0)
    own = real + rng.uniform(0, 0.5) * (abs(yaw(face.landmarks)) < 0.04) * (_fitted(mirrored, face) - real)
    content: Floats = own + rng.uniform(0.15, 0.6) * (others - own)
    sigma = size * rng.uniform(0.05, 0.16)
    content = _relit(content, real, sigma, rng)
    if rng.random() < 0.6:
        content = filters.smoothed(content, rng.uniform(8, 25))
    if rng.random() < 0.5:
        content = filters.coarsened(content, rng.uniform(0.4, 0.8), rng)
    if rng.random() < 0.4:
        content = filters.recoloured(content, 0.4, rng)
    return _pasted(real, content, face.landmarks, 0.2, rng)


def graft(face: Portrait, donor: Portrait, rng: Generator) -> Forgery:
    """One other face, as crisp as it came, as a swap by 3D graphics leaves it."""
    real = face.crop.astype(np.float32)
    content = real + rng.uniform(0.75, 1) * (_fitted(donor, face) - real)
    return _pasted(real, _relit(content, real, len(real) * rng.uniform(0.06, 0.25), rng), face.landmarks, 0.25, rng)


def _relit(content: Floats, real: Floats, sigma: float, rng: Generator) -> Floats:
    """In the real face's light, and with about its contrast, or as generators tend to, somewhat less."""
    light, own = filters.blurred(real, sigma), content - filters.blurred(content, sigma)
    middle = (slice(len(real) // 4, -len(real) // 4),) * 2
    return light + own * min(1.8, rng.uniform(0.7, 1.05) * (real - light)[middle].std() / (own[middle].std() + 1))


def yaw(landmarks: Floats) -> float:
    """How far the nose is off the face's midline, in crop widths."""
    return float(landmarks[2, 0] - landmarks[[0, 1, 3, 4], 0].mean())


def _fitted(donor: Portrait, face: Portrait) -> Floats:
    size = len(face.crop)
    fit = np.linalg.lstsq(np.column_stack([donor.landmarks * size, np.ones(5)]), face.landmarks * size)[0].T
    return cv2.warpAffine(donor.crop.astype(np.float32), fit, (size, size), borderMode=cv2.BORDER_REPLICATE)


def regenerated(face: Portrait, decoded: Pixels, rng: Generator) -> Forgery:
    """The face as a neural decoder redrew it, blended as well as today's tools blend.

    A small picture comes back from the decoder with wrong colours, which no tool would leave.
    """
    real = face.crop.astype(np.float32)
    content = _relit(decoded.astype(np.float32), real, len(real) * rng.uniform(0.04, 0.12), rng)
    if rng.random() < 0.15:
        content = _retextured(content, rng)
    if rng.random() < 0.2:
        content = filters.recoloured(content, 0.3, rng)
    return _pasted(real, content, face.landmarks, 0.3, rng)


def _retextured(picture: Floats, rng: Generator) -> Floats:
    """A generator that is unsure draws the mean of what might be there: less detail, and less contrast in the rest."""
    coarse, flat = ((True, False), (False, True), (True, True), (True, True))[rng.integers(4)]
    if flat:
        picture = filters.sharpened(picture, len(picture) * rng.uniform(0.015, 0.07), rng.uniform(-0.45, -0.15))
    if rng.random() < 0.25:
        picture = filters.smoothed(picture, rng.uniform(10, 30))
    return filters.coarsened(picture, rng.uniform(0.28, 0.75), rng) if coarse else picture


def _misplaced(picture: Floats, rng: Generator) -> Floats:
    size = len(picture)
    matrix = cv2.getRotationMatrix2D((size / 2, size / 2), rng.uniform(-2, 2), rng.uniform(0.95, 1.05))
    matrix[:, 2] += size * rng.uniform(-1, 1, 2) * (0.025, 0.015)
    return cv2.warpAffine(picture, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)


def _pasted(real: Floats, content: Floats, landmarks: Floats, lips_share: float, rng: Generator) -> Forgery:
    outlines = LIP_OUTLINES if rng.random() < lips_share else SWAP_OUTLINES
    mask = draw_mask(outlines[rng.integers(len(outlines))], landmarks, len(real), rng)
    if rng.random() < 0.1:  # A restorer leaves the face sharper than what is round it.
        real = filters.coarsened(real, rng.uniform(0.35, 0.7), rng)
        content = filters.sharpened(content, rng.uniform(0.8, 2), rng.uniform(0, 0.7))
    opacity = 1 if rng.random() < 0.75 else rng.uniform(0.6, 1)
    return Forgery(real, real + (content - real) * (opacity * mask)[..., None], mask)
