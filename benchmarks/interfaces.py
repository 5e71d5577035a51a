"""The same videos through each interface: python -m benchmarks.interfaces VIDEO...

Prints each one's time without start-up, and how far the scores differ. Starts its own broker.
The form `live` sends the videos as the segments of one stream, so give it short MPEG-TS files.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks.timing import timed
from dev import clips
from dev.cluster import PROGRAM, Server, Topics, until
from dev.kafka import Broker, free_port
from stream_detector import Detector
from stream_detector.runtime.engine import usable_cores
from stream_detector.settings import Settings
from trainer.datasets.item import Item
from trainer.datasets.table import write_labels

Verdicts = dict[str, dict[str, Any]]
FORMS = ["inline", "chunked", "reference", "live"]


def a_still_for_each_worker(folder: Path) -> list[Path]:
    """Judging these takes what starting takes. With fewer, some workers would never start."""
    paths = [folder / f"{number}.jpg" for number in range(usable_cores(Settings()) + 1)]
    for path in paths:
        path.write_bytes(clips.still(clips.photograph()))
    return paths


def scan(videos: list[Path], *options: str) -> tuple[float, Verdicts]:
    started = time.perf_counter()
    lines = subprocess.run([PROGRAM, "scan", "--json", *options, *videos], stdout=subprocess.PIPE).stdout.splitlines()
    return time.perf_counter() - started, {verdict["upload_id"]: verdict for verdict in map(json.loads, lines)}


def api(videos: list[Path]) -> tuple[float, Verdicts]:
    with Detector() as detector:
        list(detector.judge_many(videos[:4]))
        started = time.perf_counter()
        verdicts = {verdict.upload_id: verdict.model_dump() for verdict in detector.judge_many(videos)}
        return time.perf_counter() - started, verdicts


def prepare(videos: list[Path], folder: Path) -> float:
    folder.mkdir()
    write_labels(folder / "labels.csv", (Item(path=v.absolute(), label="real", group=v.name) for v in videos))
    command = [sys.executable, "-m", "trainer", "prepare", str(folder / "labels.csv"), f"--out={folder / 'crops'}"]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True), 1)


def send(topics: Topics, number: int, video: Path, form: str) -> None:
    if form == "chunked":
        topics.send_chunks(str(video), video.read_bytes(), video.stat().st_size // 900_000 + 1)
    elif form == "live":
        topics.send("stream", video.read_bytes(), segment_index=number, segment_start_s=2 * number)
    else:
        topics.send(str(video), video.read_bytes() if form == "inline" else {"url": video.absolute().as_uri()})


def kafka(videos: list[Path], folder: Path, broker: Broker, form: str) -> tuple[float, Verdicts]:
    """The records are sent first, so that the time is the service's: from its first partition to its last verdict."""
    with closing(Topics(broker, 1, {"max.message.bytes": str(2**26)})) as topics:
        for number, video in enumerate(videos):
            send(topics, number, video, form)
        settings: dict[str, Any] = topics.settings | {"group": topics.group, "cores": usable_cores(Settings())}
        server = Server.start(folder, **settings, allow="file:///").ready()
        try:
            while server.metric("verdicts_total") < len(videos):
                time.sleep(1)
            until(lambda: len(topics.read()) >= len(videos))
            verdicts = topics.read()
        finally:
            server.stop(signal.SIGKILL)
    log = [json.loads(line) for line in server.log.read_text().splitlines()]
    times = [
        datetime.fromisoformat(line["timestamp"]) for line in log if line["message"] in ("took a partition", "verdict")
    ]
    names = (str(videos[v["segment_index"]]) if form == "live" else v["upload_id"] for v in verdicts)
    return (times[-1] - times[0]).total_seconds(), dict(zip(names, verdicts, strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--forms", nargs="*", default=FORMS[:3], choices=FORMS)
    parser.add_argument("--outputs", action="store_true", help="also time --report, --annotate and prepare")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        tiny = a_still_for_each_worker(folder)
        start_s = min(scan(tiny)[0] for _ in range(3))
        scan_s, scanned = scan(options.videos)
        scan_s -= start_s
        print(f"scan: {scan_s:.1f} s for {len(scanned)} videos, after a warm start of {start_s:.1f} s")
        runs = {"Python API": api(options.videos)}
        if options.outputs:
            for flag in ("--report", "--annotate"):
                seconds, verdicts = scan(options.videos, f"{flag}={folder / flag}")
                runs[f"scan {flag}"] = seconds - start_s, verdicts
            seconds = prepare(options.videos, folder / "all") - prepare(tiny, folder / "tiny")
            print(f"prepare: {seconds:.1f} s, {seconds / scan_s:.2f} x scan")
        broker = Broker(folder, free_port())
        stack.callback(broker.kill)
        runs |= {f"Kafka, {form}": kafka(options.videos, folder, broker, form) for form in options.forms}
    worst = 0.0
    for name, (seconds, verdicts) in runs.items():
        gap = max(
            abs((verdicts[video]["score"] or -1) - (verdict["score"] or -1)) for video, verdict in scanned.items()
        )
        print(
            f"{name}: {seconds:.1f} s, {seconds / scan_s:.2f} x scan; {len(verdicts)} verdicts, scores within {gap:.4f}"
        )
        worst = max(worst, gap)
    return int(worst > 0.02)


if __name__ == "__main__":
    sys.exit(main())
