"""Prometheus metrics. Every label has a small, fixed set of values."""

from typing import get_args

from prometheus_client import Counter, Gauge, Histogram

from stream_detector.errors import Code
from stream_detector.verdicts.schema import Action, Status, Verdict

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180, 600, 1800, 7200)
TENTHS = tuple(tenth / 10 for tenth in range(1, 11))
SPREADS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 1)

verdicts = Counter("stream_detector_verdicts", "Acknowledged verdicts.", ["status", "action"])
errors = Counter("stream_detector_errors", "Acknowledged error verdicts.", ["code"])
flagged = Counter("stream_detector_flagged", "Acknowledged verdicts with the label fake.")
video_seconds = Counter("stream_detector_video_seconds", "Seconds of video in acknowledged verdicts.")
score = Histogram("stream_detector_score", "Uploads' scores.", buckets=TENTHS)
disagreement = Histogram(
    "stream_detector_member_disagreement",
    "The highest member's score less the lowest's, on an upload's most suspect face.",
    buckets=SPREADS,
)
stage_seconds = Histogram(
    "stream_detector_stage_seconds",
    "Time that one upload spent in a stage: fetch, queue, decode, faces, ensemble or publish.",
    ["stage"],
    buckets=SECONDS,
)
end_to_end_seconds = Histogram(
    "stream_detector_end_to_end_seconds", "From an upload's timestamp to its acknowledged verdict.", buckets=SECONDS
)
batch_fill = Histogram("stream_detector_batch_fill", "Crops in a batch, over the most that fit.", buckets=TENTHS)
crops = Counter("stream_detector_crops", "Crops that the ensemble scored.")
ensemble_busy = Counter("stream_detector_ensemble_busy_seconds", "Time in the engine, divided by its lanes.")
queue_depth = Gauge(
    "stream_detector_queue_depth",
    "What is waiting: uploads (taken, with no verdict yet), workers (uploads that need one), or crops.",
    ["queue"],
)
lag = Gauge("stream_detector_lag", "Records or files of this consumer's that still need a verdict.")
partitions = Gauge("stream_detector_partitions", "Partitions that this consumer owns.")
lost = Counter("stream_detector_lost_records", "Offsets that retention deleted before they were judged.")
retries = Counter("stream_detector_retries", "Attempts that failed and will be repeated.", ["step"])
stalled = Gauge("stream_detector_stalled", "Above 0 while a general fault holds uploads back.", ["cause"])
spool_bytes = Gauge("stream_detector_spool_bytes", "Bytes of chunked and referenced uploads on disk.")
model = Gauge("stream_detector_model_info", "The model in use.", ["model", "fusion", "backend", "precision"])
rejected = Gauge("stream_detector_backend_rejected", "1 for a faster back end that failed or disagreed.", ["backend"])

# A series that first appears at 1 shows no increase, so each starts at 0.
for status in get_args(Status):
    for action in get_args(Action):
        verdicts.labels(status, action)
for code in Code:
    errors.labels(code)
for stage in ("fetch", "queue", "decode", "faces", "ensemble", "publish"):
    stage_seconds.labels(stage)
for step in ("judge", "publish"):
    retries.labels(step)
for cause in ("store", "pipeline", "sink", "broker"):
    stalled.labels(cause)
for backend in ("tensorrt", "cuda", "cuda-faces", "openvino"):
    rejected.labels(backend)


def count(verdict: Verdict) -> None:
    verdicts.labels(verdict.status, verdict.action).inc()
    video_seconds.inc(verdict.coverage.read_s)
    flagged.inc(verdict.label == "fake")
    if verdict.error:
        errors.labels(verdict.error.code).inc()
    if verdict.score is not None:
        score.observe(verdict.score)
        disagreement.observe(max(verdict.faces[0].member_scores) - min(verdict.faces[0].member_scores))
