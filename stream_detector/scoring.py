"""Sends one upload's crops through the batcher, and files the scores by track."""

from collections import deque
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from stream_detector.arrays import Floats
from stream_detector.batcher import Batcher, Scored
from stream_detector.extraction import Sample
from stream_detector.skimming import Look, Skimming
from stream_detector.upload import Upload
from stream_detector.verdicts.judge import Findings
from stream_detector.verdicts.tracks import Track

PATIENT_AFTER_S, PATIENCE_S = 30, 1
"""Crops from this far into a video give way to those of short uploads, for this long."""


class Entry(NamedTuple):
    sample: Sample
    result: Future[Scored] | Floats
    """Bare logits for a sample that was passed over."""


class Scoring:
    """With over `max_waiting` looks or entries unscored, `add` blocks, and so does the upload's worker."""

    def __init__(
        self, findings: Findings, upload: Upload, skimming: Skimming, batcher: Batcher, max_waiting: int
    ) -> None:
        self.findings, self._start_s = findings, upload.segment_start_s
        self._skimming, self._batcher, self._max_waiting = skimming, batcher, max_waiting
        self._looks: deque[tuple[Look, Future[Scored]]] = deque()
        self._entries: deque[Entry] = deque()
        self._last_logits: dict[int, Floats] = {}
        self.seconds = 0.0

    def add(self, samples: list[Sample]) -> None:
        self.findings.unjudged.update(sample.track for sample in samples if sample.crop is None)
        if judgeable := [sample for sample in samples if sample.crop is not None]:
            self._advance(judgeable, self._max_waiting)

    def finish(self) -> None:
        self._advance([], 0)

    def _advance(self, samples: list[Sample], leave: int) -> None:
        self._looks += [(look, self._submit(look.sample)) for look in self._skimming.looks(samples)]
        while self._looks and (len(self._looks) > leave or self._looks[0][1].done()):
            self._entries += self._filled_in(*self._looks.popleft())
        while len(self._entries) > leave:
            self._file(*self._entries.popleft())

    def _filled_in(self, look: Look, result: Future[Scored]) -> list[Entry]:
        """What was passed over is scored if either neighbour is suspect, and else lies between the two."""
        track, after = look.sample.track, result.result().logits
        before, self._last_logits[track] = self._last_logits.get(track, after), after
        if self._skimming.is_calm(max(before[0], after[0])):
            passed = map(Entry, look.passed, np.linspace(before, after, len(look.passed) + 2)[1:-1])
        else:
            passed = map(Entry, look.passed, map(self._submit, look.passed))
        return [*passed, Entry(look.sample, result)]

    def _submit(self, sample: Sample) -> Future[Scored]:
        assert sample.crop is not None
        return self._batcher.submit(sample.crop, PATIENCE_S if sample.time_s > PATIENT_AFTER_S else 0)

    def _file(self, sample: Sample, result: Future[Scored] | Floats) -> None:
        track = self.findings.tracks.setdefault(sample.track, Track(sample.track))
        if isinstance(result, Future):
            logits, seconds = result.result()
            self.seconds += seconds
            track.add(self._start_s + sample.time_s, sample.box, logits, sample.crop)
        else:
            track.add(self._start_s + sample.time_s, sample.box, result, None)
