"""Each track's samples, and the few crops that are kept as evidence."""

import heapq
from dataclasses import dataclass, field

import cv2

from stream_detector.arrays import Floats, Pixels

EVIDENCE_SAMPLES = 3
Box = tuple[float, float, float, float]


@dataclass
class Track:
    """The lists run in step, one item a sample."""

    number: int
    times_s: list[float] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    logits: list[list[float]] = field(default_factory=list)
    """The fused logit, then each member's."""
    _worst: list[tuple[float, int, bytes]] = field(default_factory=list)

    def add(self, time_s: float, box: Box, logits: Floats, crop: Pixels | None) -> None:
        """A sample that was not itself scored comes without its crop, and is never evidence."""
        if crop is not None and (len(self._worst) < EVIDENCE_SAMPLES or logits[0] > self._worst[0][0]):
            jpeg = cv2.imencode(".jpg", cv2.cvtColor(crop, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
            keep = heapq.heappush if len(self._worst) < EVIDENCE_SAMPLES else heapq.heapreplace
            keep(self._worst, (float(logits[0]), len(self.times_s), jpeg.tobytes()))
        self.times_s.append(time_s)
        self.boxes.append(box)
        self.logits.append(logits.tolist())

    def evidence(self) -> list[tuple[int, bytes]]:
        """The most suspect samples first, each as its index and its crop in JPEG."""
        return [(index, jpeg) for _, index, jpeg in sorted(self._worst, reverse=True)]
