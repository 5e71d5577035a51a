"""MTCNN's three stages: propose windows, refine them, describe the faces."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from stream_detector.arrays import Floats, Pixels
from stream_detector.faces.geometry import Face, Square, cut, distinct, roll
from stream_detector.faces.pyramid import WINDOW_PX, Level, build_levels, mosaic, strips

Network = Callable[[Pixels], Sequence[Floats]]

PROPOSE_AT, REFINE_AT = 0.6, 0.7
FOUND_AT = 0.95
TURNED_AT = 0.99
"""Turned faces are rare, so more of what looks like one is not."""
FOLLOWED_AT = 0.8
MAX_PROPOSALS = 1024
"""Bounds the time that a busy texture can take. The most face-like windows are kept."""
QUARTER_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}
CORNERS = np.array([0.0, 0.0, 1.0, 1.0])


@dataclass(frozen=True)
class Cascade:
    """Each network takes a batch of RGB bytes, and answers as facenet-pytorch's P-Net, R-Net or O-Net does."""

    pnet: Network
    rnet: Network
    onet: Network

    def search(self, picture: Pixels, min_face_px: float, known: Sequence[Face] = (), turns: int = 0) -> list[Face]:
        view = cv2.rotate(picture, QUARTER_TURNS[turns]) if turns else picture
        squares = [_turned_back(square, turns, picture) for square in self._candidates(view, min_face_px)]
        squares = [square for square in squares if not any(_is_on(square, face) for face in known)]
        faces = self.follow(picture, self._describe(picture, squares, FOLLOWED_AT))
        faces = [face for face in faces if face.confidence >= (TURNED_AT if turns else FOUND_AT)]
        return distinct(faces, known)

    def follow(self, picture: Pixels, faces: Sequence[Face]) -> list[Face]:
        """Landmarks are only good from a centred patch, so one that moved is read twice."""
        squares = [face.square for face in faces]
        found = self._describe(picture, squares, FOLLOWED_AT)
        moved = [not any(_is_on(square, face, within=0.08) for square in squares) for face in found]
        settled = [face for face, far in zip(found, moved, strict=True) if not far]
        again = [face.square for face, far in zip(found, moved, strict=True) if far]
        return distinct(settled + self._describe(picture, again, FOLLOWED_AT))

    def _candidates(self, picture: Pixels, min_face_px: float) -> list[Square]:
        levels = build_levels(picture, min_face_px)
        if not levels:
            return []
        boxes = self._propose(levels, picture.shape[1], picture.shape[0])
        if not len(boxes):
            return []
        squares = _squares(boxes)
        sources = [picture, *(level.pixels for level in levels)]
        shifts, classes = self.rnet(np.stack([_patch(sources, square, 24) for square in squares]))
        passed = classes[:, 1] >= REFINE_AT
        x, y, side, _ = np.array(squares)[passed].T[:, :, None]
        boxes = np.hstack([x, y, x, y]) + (CORNERS - 0.5 + shifts[passed]) * side
        return _squares(_suppressed(boxes, classes[passed, 1], 0.5))

    def _propose(self, levels: list[Level], width: int, height: int) -> Floats:
        answers = [self.pnet(strip[None]) for strip in strips(mosaic(levels))]
        shifts, classes = (np.concatenate(parts, 2) for parts in zip(*answers, strict=True))
        boxes, scores = [], []
        for pixels, left, top in levels:
            rows, columns = ((side - WINDOW_PX) // 2 + 1 for side in pixels.shape[:2])
            cells = np.s_[top // 2 : top // 2 + rows, left // 2 : left // 2 + columns]
            y, x = np.nonzero(classes[0, 1][cells] >= PROPOSE_AT)
            shift = shifts[0][:, y + top // 2, x + left // 2].T
            zoom = (width / pixels.shape[1], height / pixels.shape[0]) * 2
            boxes.append((2 * np.stack([x, y, x, y], 1) + (CORNERS + shift) * WINDOW_PX) * zoom)
            scores.append(classes[0, 1][cells][y, x])
        return _suppressed(np.concatenate(boxes), np.concatenate(scores), 0.5)[:MAX_PROPOSALS]

    def _describe(self, picture: Pixels, squares: Sequence[Square], at_least: float) -> list[Face]:
        if not squares:
            return []
        answers = self.onet(np.stack([cut(picture, square, 48) for square in squares]))
        return distinct(
            _face(square, shift, points, float(classes[1]))
            for square, shift, points, classes in zip(squares, *answers, strict=True)
            if classes[1] >= at_least
        )


def _face(square: Square, shift: Floats, points: Floats, confidence: float) -> Face:
    corners = (CORNERS + shift).reshape(2, 2)
    centre = square.to_picture(corners.mean(0))
    size = (corners[1] - corners[0]) * square.side
    landmarks = square.to_picture(points.reshape(2, 5).T)
    half = (size if abs(math.cos(square.angle)) > math.sqrt(0.5) else size[::-1]) / 2
    box = np.concatenate([centre - half, centre + half])
    return Face(
        box, landmarks, Square(float(centre[0]), float(centre[1]), float(size.max()), roll(landmarks)), confidence
    )


def _patch(sources: list[Pixels], square: Square, size_px: int) -> Pixels:
    """Cut from the smallest copy of the picture that still has about enough detail."""
    height, width = sources[0].shape[:2]
    source = next((s for s in reversed(sources) if square.side * s.shape[1] / width >= 0.75 * size_px), sources[0])
    across, down = source.shape[1] / width, source.shape[0] / height
    return cut(source, Square(square.x * across, square.y * down, square.side * across), size_px)


def _squares(boxes: Floats) -> list[Square]:
    return [Square((x0 + x1) / 2, (y0 + y1) / 2, max(x1 - x0, y1 - y0, 1.0)) for x0, y0, x1, y1 in boxes.tolist()]


def _suppressed(boxes: Floats, scores: Floats, max_iou: float) -> Floats:
    rectangles = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    return boxes[list(cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), 0, max_iou, top_k=8 * MAX_PROPOSALS))]


def _is_on(square: Square, face: Face, within: float = 0.4) -> bool:
    own = face.square
    return max(math.dist(square[:2], own[:2]), abs(square.side - own.side) / 2) < within * own.side


def _turned_back(square: Square, turns: int, picture: Pixels) -> Square:
    height, width = picture.shape[:2]
    x, y, side, _ = square
    x, y = [(x, y), (width - y, x), (width - x, height - y), (y, height - x)][turns]
    return Square(x, y, side, turns * math.pi / 2)
