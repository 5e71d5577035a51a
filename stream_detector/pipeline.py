"""The way of an upload: hash, decode and crop in a worker, score in batches, judge."""

import logging
import threading
import time
from collections.abc import Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from typing import Self

from stream_detector import metrics
from stream_detector.batcher import Batcher
from stream_detector.errors import Abandoned, Code, UploadError
from stream_detector.extraction import Extraction, Reading, Sample
from stream_detector.faces.networks import prepare_finder
from stream_detector.media.container import Content, size_of
from stream_detector.model.bundle import load_bundle
from stream_detector.runtime.engine import PROBES, load_engine, usable_cores
from stream_detector.scoring import Scoring
from stream_detector.settings import Judging, Limits, Settings
from stream_detector.skimming import Skimming
from stream_detector.upload import Upload
from stream_detector.verdicts.judge import Findings, Judge, Judgement
from stream_detector.verdicts.schema import Media
from stream_detector.workers.messages import Job, Setup
from stream_detector.workers.pool import Pool

log = logging.getLogger(__name__)


class Pipeline:
    """Any number of threads may call `judge` at once; their crops share batches."""

    def __init__(self, settings: Settings) -> None:
        self.bundle = load_bundle(settings.model, settings.fusion)
        self.cores = usable_cores(settings)
        self._extraction = Extraction(settings.only(Judging), settings.only(Limits), self.bundle.manifest)
        prepare_finder(self.bundle.manifest.detector, settings.cache_dir)
        self.pool = Pool(Setup(self._extraction, settings.cache_dir), self.cores)
        try:
            self.engine = load_engine(self.bundle, settings)
            self._judge = Judge(self.bundle, self.engine.backend, settings)
        except BaseException:
            self.pool.close()
            raise
        self._batcher = Batcher(self.engine, settings.batch_wait_ms / 1000)
        self._closed = threading.Event()

    def judge(self, upload: Upload, content: Content, abandoned: threading.Event | None = None) -> Judgement:
        """Whatever is wrong with the upload becomes an `error` verdict. Raises only `Abandoned`."""
        findings = Findings()
        try:
            sha256 = self._extraction.sha256(content)
            findings.reading = Reading(Media(sha256=sha256))
            if upload.sha256 not in (None, sha256):
                raise UploadError(Code.SHA256_MISMATCH, f"the content's SHA-256 is {sha256}, not {upload.sha256}")
            job = Job(content, sha256, threads=min(self.cores, 4))
            skimming = Skimming(sha256 if self._extraction.may_skim else None, self._judge.thresholds.review_at)
            self._examine(job, Scoring(findings, upload, skimming, self._batcher, 2 * self.engine.batch + 6), abandoned)
        except UploadError as error:
            findings.error = error
        except Abandoned:
            raise
        except Exception as error:
            log.exception("unexpected failure", extra={"upload_id": upload.id})
            findings.error = UploadError(Code.INTERNAL, f"{type(error).__name__}: {error}", retryable=True)
        if self._closed.is_set():
            raise Abandoned
        return self._judge(upload, findings)

    def refuse(self, upload: Upload, error: UploadError) -> Judgement:
        """The verdict on an upload whose content could not be had."""
        return self._judge(upload, Findings(error=error))

    def is_sound(self) -> bool:
        """Whether a picture that is known to be good can be judged now."""
        error = self.judge(Upload("canary"), PROBES).verdict.error
        return not (error and error.retryable)

    def judge_all(
        self, uploads: Iterable[tuple[Upload, Content]], ordered: bool = True
    ) -> Generator[Judgement, None, None]:
        """Side by side, taking uploads only a little ahead of the verdicts."""
        abandoned = threading.Event()
        ahead = 8 * self.cores
        with ThreadPoolExecutor(self.cores + 2, "upload") as threads:
            running: list[Future[Judgement]] = []
            try:
                for upload, content in uploads:
                    running.append(threads.submit(self.judge, upload, content, abandoned))
                    if len(running) >= ahead:
                        done = running[0] if ordered else wait(running, return_when=FIRST_COMPLETED).done.pop()
                        running.remove(done)
                        yield done.result()
                yield from (future.result() for future in (running if ordered else as_completed(running)))
            finally:
                abandoned.set()
                threads.shutdown(cancel_futures=True)

    def _examine(self, job: Job, scoring: Scoring, abandoned: threading.Event | None) -> None:
        def on_samples(samples: list[Sample]) -> None:
            if self._closed.is_set() or (abandoned and abandoned.is_set()):
                raise Abandoned
            scoring.add(samples)

        queued_at = time.monotonic()
        with self.pool.borrow(size_of(job.content)) as worker:
            queued_s = time.monotonic() - queued_at
            scoring.findings.reading = reading = worker.extract(job, on_samples, self.engine.face_networks)
        scoring.finish()
        stages = {"queue": queued_s, "decode": reading.decode_s, "faces": reading.faces_s, "ensemble": scoring.seconds}
        for stage, spent in stages.items():
            metrics.stage_seconds.labels(stage).observe(spent)

    def close(self) -> None:
        self._closed.set()
        self.pool.close()
        self._batcher.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
