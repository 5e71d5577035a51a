"""Which of a face's samples are scored first. Most faces are real, and the ensemble is the dearest stage."""

from collections import Counter
from random import Random
from typing import NamedTuple

from stream_detector.extraction import Sample
from stream_detector.verdicts.aggregation import SHORTEST_STRETCH, sigmoid

CALM_BELOW = 0.5
FIRST_LOOKS = 4
"""In a row, for each face. A short clip would otherwise be ranked by little more than its two ends."""


class Look(NamedTuple):
    sample: Sample
    passed: list[Sample]
    """The face's samples since the last look at it."""


class Skimming:
    """Looks at a face when it comes, when it goes, and in between often enough to hit every stretch.

    The gaps are drawn from `seed`, so that an uploader cannot count on a rhythm. With none, every sample is a look.
    """

    def __init__(self, seed: str | None, review_at: float) -> None:
        self._random = Random(seed) if seed else None
        self._calm_below = min(CALM_BELOW, review_at)
        self._seen: Counter[int] = Counter()
        self._gaps: dict[int, tuple[list[Sample], int]] = {}
        """For each face on screen, what has been passed over, and how much may be."""

    def looks(self, samples: list[Sample]) -> list[Look]:
        """Takes each frame's faces in turn, and at the end none."""
        gone = [self._gaps.pop(track)[0] for track in sorted(self._gaps.keys() - {s.track for s in samples})]
        looks = [Look(passed[-1], passed[:-1]) for passed in gone if passed]
        for sample in samples:
            passed, room = self._gaps.get(sample.track, ([], 0))
            if len(passed) < room:
                passed.append(sample)
            else:
                looks.append(Look(sample, passed))
                self._gaps[sample.track] = [], self._next_gap(sample.track)
        return looks

    def is_calm(self, logit: float) -> bool:
        return bool(sigmoid(logit) < self._calm_below)

    def _next_gap(self, track: int) -> int:
        self._seen[track] += 1
        return self._random.randrange(1, SHORTEST_STRETCH) if self._random and self._seen[track] >= FIRST_LOOKS else 0
