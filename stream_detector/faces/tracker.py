"""How hard to look at each frame, and which face is which."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import cv2
import numpy as np

from stream_detector.arrays import Pixels
from stream_detector.faces.cascade import QUARTER_TURNS
from stream_detector.faces.geometry import Face, FaceFinder
from stream_detector.faces.pyramid import reduced

QUICK_FACES_PER_SIDE = 6
"""A quick look finds faces down to this fraction of the picture's shorter side."""
CUT_DIFFERENCE = 30
"""The mean change in a thumbnail's pixels that counts as a cut."""
FORGET_AFTER_S = 3.0


@dataclass
class Track:
    number: int
    face: Face
    seen_s: float


class Tracker:
    """Takes one video stream's sampled frames, in order."""

    def __init__(self, finder: FaceFinder, min_face_px: int, deep_every_s: float, numbers: Iterator[int]) -> None:
        self._finder, self._min_face_px, self._deep_every_s = finder, min_face_px, deep_every_s
        self._numbers = numbers
        self._tracks: list[Track] = []
        self._face_count = 0
        self._thumbnail = np.zeros((32, 32, 3), np.uint8)
        self._shape: tuple[int, ...] = ()
        self._deep_s = -math.inf
        self._turns = cycle(QUARTER_TURNS)

    def update(self, time_s: float, picture: Pixels) -> list[tuple[int, Face]]:
        """The faces in this frame, each with its track's number."""
        is_cut = self._is_cut(picture)
        if picture.shape != self._shape:
            self._rescale(picture.shape)
        if is_cut:
            # Whoever stands in the same place after a cut may be someone else.
            self._tracks = []
        faces = self._find(time_s, picture, is_cut)
        self._face_count = len(faces)
        joined = self._join(time_s, faces)
        self._tracks = [track for track in self._tracks if time_s - track.seen_s <= FORGET_AFTER_S]
        return joined

    def _find(self, time_s: float, picture: Pixels, is_cut: bool) -> list[Face]:
        search = self._finder.search
        large_px = max(self._min_face_px, min(picture.shape[:2]) / QUICK_FACES_PER_SIDE)
        faces = self._finder.follow(picture, [track.face for track in self._tracks])
        if not is_cut and time_s - self._deep_s < self._deep_every_s:
            faces += search(picture, large_px, faces)
            if len(faces) >= self._face_count:
                return faces
        # Once a shot is known to be empty, each look seeks small turned faces one way round, and large ones every way.
        still_empty = self._deep_every_s and self._deep_s >= 0 and not (is_cut or self._tracks)
        self._deep_s = time_s
        faces += search(picture, self._min_face_px, faces)
        if not faces:
            closely = [next(self._turns)] if still_empty else QUARTER_TURNS
            for turns in QUARTER_TURNS:
                faces += search(picture, self._min_face_px if turns in closely else large_px, faces, turns)
        return faces

    def _is_cut(self, picture: Pixels) -> bool:
        stride = max(1, min(picture.shape[:2]) // 128)
        previous, self._thumbnail = self._thumbnail, reduced(np.ascontiguousarray(picture[::stride, ::stride]), 32, 32)
        return bool(cv2.absdiff(previous, self._thumbnail).mean() > CUT_DIFFERENCE)

    def _rescale(self, shape: tuple[int, ...]) -> None:
        """Adaptive streams change size in mid-shot; the people stay where they were."""
        for track in self._tracks:
            across, down = shape[1] / self._shape[1], shape[0] / self._shape[0]
            x, y, side, _ = square = track.face.square
            track.face = track.face._replace(square=square._replace(x=x * across, y=y * down, side=side * down))
        self._shape = shape

    def _join(self, time_s: float, faces: list[Face]) -> list[tuple[int, Face]]:
        """Nearest pairs first. A face with no track within its own size starts one."""
        pairs = sorted(
            (_distance(track.face, face), t, f) for t, track in enumerate(self._tracks) for f, face in enumerate(faces)
        )
        track_of: dict[int, int] = {}
        for distance, t, f in pairs:
            if distance < 1 and f not in track_of and t not in track_of.values():
                track_of[f] = t
        joined = []
        for f, face in enumerate(faces):
            if f in track_of:
                track = self._tracks[track_of[f]]
                track.face, track.seen_s = face, time_s
            else:
                track = Track(next(self._numbers), face, time_s)
                self._tracks.append(track)
            joined.append((track.number, face))
        return joined


def _distance(a: Face, b: Face) -> float:
    """In face sizes, counting a change of size too."""
    moved = math.dist(a.square[:2], b.square[:2]) / max(a.square.side, b.square.side)
    return moved / 1.5 + abs(math.log(a.square.side / b.square.side))
