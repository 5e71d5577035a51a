"""Everything that is known about an upload, as its verdict."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version

from stream_detector.errors import UploadError
from stream_detector.extraction import Reading
from stream_detector.model.bundle import Bundle
from stream_detector.settings import Judging, Policy, Settings
from stream_detector.upload import Upload
from stream_detector.verdicts.aggregation import judge_track
from stream_detector.verdicts.policy import decide, thresholds_in_force
from stream_detector.verdicts.schema import Coverage, Error, Media, ModelInUse, Status, Verdict
from stream_detector.verdicts.tracks import Track

MAX_FACES = 200
"""At about 2 KB each at most, a verdict fits a default Kafka record twice over."""


@dataclass
class Findings:
    reading: Reading = field(default_factory=lambda: Reading(Media()))
    tracks: dict[int, Track] = field(default_factory=dict)
    unjudged: set[int] = field(default_factory=set)
    """Tracks with a sample that could not be judged."""
    error: UploadError | None = None

    @property
    def status(self) -> Status:
        if self.error:
            return "error"
        if self.reading.damaged or (self.unjudged and not self.tracks):
            return "inconclusive"
        return "scored" if self.tracks else "no_face"


@dataclass(frozen=True)
class Judgement:
    """A verdict with the samples and crops behind it. `tracks` runs in step with `verdict.faces`."""

    verdict: Verdict
    tracks: list[Track]


class Judge:
    def __init__(self, bundle: Bundle, backend: str, settings: Settings) -> None:
        self._aggregation, self._policy = bundle.manifest.aggregation, settings
        self.thresholds = thresholds_in_force(settings, bundle.manifest.thresholds)
        self._judging = [bundle.digest, settings.values_of(Judging, Policy), self.thresholds.model_dump()]
        self.model = ModelInUse(
            id=bundle.id, fusion=bundle.manifest.fusion, backend=backend, software=version("stream-detector")
        )

    def __call__(self, upload: Upload, findings: Findings) -> Judgement:
        reading, status, error = findings.reading, findings.status, findings.error
        tracks = [] if error else list(findings.tracks.values())
        samples = sum(len(track.times_s) for track in tracks)
        faces = [judge_track(track, samples, self._aggregation, self.thresholds.review_at) for track in tracks]
        faces = sorted(faces, key=lambda face: -face.score)[:MAX_FACES]
        score = faces[0].score if faces else None
        identity = [upload.id, upload.segment_index, reading.media.sha256, status, *self._judging]
        verdict_id = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:32]
        lot = int(verdict_id[:8], 16) / 2**32
        decision = decide(status, score, reading.damaged, lot, self.thresholds, self._policy)
        verdict = Verdict(
            schema=1,
            verdict_id=verdict_id,
            upload_id=upload.id,
            segment_index=upload.segment_index,
            status=status,
            score=score,
            **decision._asdict(),
            faces=faces,
            media=reading.media,
            coverage=Coverage(
                read_s=round(reading.read_s, 3),
                samples=reading.frames,
                faces_skipped=len(findings.unjudged - findings.tracks.keys()),
                faces_omitted=len(tracks) - len(faces),
            ),
            model=self.model,
            policy=self.thresholds,
            source=upload.source,
            judged_at=datetime.now(UTC),
            metadata=upload.metadata,
            error=Error(code=error.code, message=error.message[:1000], retryable=error.retryable) if error else None,
        )
        return Judgement(verdict, [findings.tracks[face.track] for face in faces])
