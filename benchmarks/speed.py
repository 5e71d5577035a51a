"""The product beside the published pipeline: python -m benchmarks.speed YARDSTICK VIDEO... [--device cuda]

YARDSTICK is a script that takes videos and `--device`, and prints JSON with `total_s`. Start-up is left out of both.
It needs no broker. The product's figure is the median of its runs.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
from prometheus_client import REGISTRY

from benchmarks.timing import decode, timed
from stream_detector.model.bundle import load_bundle
from stream_detector.model.ensemble import Ensemble, save_bundle
from stream_detector.pipeline import Pipeline
from stream_detector.runtime.engine import crops_per_s, load_engine, probe_crops, with_face_networks
from stream_detector.settings import Settings
from stream_detector.upload import Upload
from trainer.recipe import load_recipe

STAGES = ("decode", "faces", "ensemble")


class Run(NamedTuple):
    """One pass over the videos."""

    seconds: float
    video_s: float
    crops: float
    workers_s: float
    """Processor time spent decoding and finding faces."""


def work_so_far() -> tuple[float, float]:
    workers_s = sum(sum(worker.cpu_times()[:2]) for worker in psutil.Process().children())
    return REGISTRY.get_sample_value("stream_detector_crops_total") or 0, workers_s


def judged(videos: list[Path], runs: int = 3, as_with_gpu: bool = False, **settings: Any) -> Run:
    """`as_with_gpu` takes the face networks out of the workers on a CPU too, to show what is left for a core."""
    uploads = [(Upload(str(video)), video) for video in videos]
    with Pipeline(Settings(**settings)) as pipeline:
        if as_with_gpu:
            pipeline.engine = with_face_networks(pipeline.engine, probe_crops(pipeline.bundle), "cpu")
        verdicts = [judgement.verdict for judgement in pipeline.judge_all(uploads)]
        if errors := [verdict for verdict in verdicts if verdict.error]:
            sys.exit(f"{errors[0].upload_id}: {errors[0].error}")
        before = work_so_far()
        seconds = timed(lambda: list(pipeline.judge_all(uploads)), runs)
        crops, workers_s = np.subtract(work_so_far(), before) / runs
    return Run(seconds, sum(v.coverage.read_s for v in verdicts), crops, workers_s)


def stage_shares() -> str:
    spent = {s: REGISTRY.get_sample_value("stream_detector_stage_seconds_sum", {"stage": s}) or 0 for s in STAGES}
    return ", ".join(f"{stage} {seconds / sum(spent.values()):.0%}" for stage, seconds in spent.items())


def untrained(folder: Path, members: int) -> str:
    """The published architecture. Its weights do not change its speed."""
    manifest = load_recipe("coatnet-bagging").manifest(members)
    return str(save_bundle(folder / str(members), manifest, Ensemble(manifest).state_dict()).folder)


def faces_per_s(model: str | None, device: Any) -> float:
    bundle = load_bundle(model)
    return crops_per_s(load_engine(bundle, Settings(device=device)), probe_crops(bundle), 3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", type=Path)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--same-work", action="store_true", help="also five whole members on every tenth frame")
    parser.add_argument("--copies", type=int, default=1, help="judge each video so often, to give many cores work")
    options = parser.parse_args()
    videos, device = options.videos * options.copies, options.device

    published = json.loads(
        subprocess.check_output([sys.executable, options.yardstick, *options.videos, "--device", device])
    )
    yardstick_s = published["total_s"] * options.copies  # It takes one video after another.
    ours_s, video_s, *_ = defaults = judged(videos, device=device)
    print(f"{len(videos)} videos, {video_s:.0f} s in all; yardstick: {published}")
    print(f"defaults: {ours_s:.2f} s, {yardstick_s / ours_s:.1f} x the yardstick, {video_s / ours_s:.0f} x real time")
    print(f"  {ours_s / timed(lambda: decode(videos)):.2f} x the time of decoding alone; {stage_shares()}")
    print(f"the starter's engine: {(fused := faces_per_s(None, device)):,.0f} faces a second")
    if device == "cuda":
        inside, outside = judged(videos, device=device, faces_device="cpu"), defaults
        print(f"  with --faces-device cpu, the videos take {inside.seconds / ours_s:.2f} x as long")
    else:
        inside, outside = defaults, judged(videos, as_with_gpu=True, device=device)
    for where, run in {"inside": inside, "outside": outside}.items():
        faces, speed = run.crops / run.workers_s, video_s / run.workers_s
        print(f"  face networks {where} the workers: a core supplies {faces:.0f} a second, at {speed:.1f} x real time;")
        print(f"    {fused / faces:.1f} cores fill the engine")
    if options.same_work:
        with tempfile.TemporaryDirectory() as folder:
            apart = faces_per_s(untrained(Path(folder), 1), device) / 5
            print(f"  {fused / apart:.1f} x five whole members, compiled apart")
            same_s = judged(videos, 1, device=device, model=untrained(Path(folder), 5), deep_every_s=0).seconds
            print(f"the same work: {same_s:.2f} s, {yardstick_s / same_s:.1f} x the yardstick")


if __name__ == "__main__":
    main()
