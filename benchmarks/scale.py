"""Small and large uploads of many kinds, beside decoding alone: python -m benchmarks.scale VIDEO WORK [--only CASE...]

VIDEO is ten seconds or more of one face at 720p. WORK keeps what is made from it. Needs ffmpeg.
"""

import argparse
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks.timing import decode, timed
from stream_detector import Detector

X264 = "-c:v libx264 -preset veryfast"
CASES = {
    "H.264": f"-t 10 {X264}",
    "HEVC": "-t 10 -c:v libx265 -preset ultrafast -x265-params log-level=none",
    "VP9": "-t 10 -c:v libvpx-vp9 -deadline realtime -cpu-used 8",
    "AV1": "-t 10 -c:v libsvtav1 -preset 12",
    "1080p without faces": f"-t 10 -vf crop=iw/6:ih/6:0:0,scale=1920:1080,noise=alls=6:allf=t {X264}",
    "4K": f"-t 3 -vf scale=3840:2160 {X264}",
    "8K": "-t 1 -vf scale=7680:4320 -c:v libx264 -preset ultrafast",
    "20 faces": f"-t 5 -vf scale=384:216,tile=5x4:overlap=19 {X264}",
    "1,000 one-second clips at 360p": f"-t 1 -vf scale=640:360 {X264}",
    "one minute at 360p": f"-t 10 -vf scale=640:360 {X264}",
    "one hour at 360p": f"-t 10 -vf scale=640:360 {X264}",
}
LOOPS = {"one minute at 360p": 6, "one hour at 360p": 360}
COPIES = {"1,000 one-second clips at 360p": 1000}


def made(case: str, video: Path, work: Path) -> list[Path]:
    target, once = work / f"{case}.mp4", work / "once.mp4"
    if not target.exists():
        ffmpeg = ["ffmpeg", "-v", "error", "-nostdin", "-y"]
        subprocess.run([*ffmpeg, "-i", video, "-an", *CASES[case].split(), "-pix_fmt", "yuv420p", once], check=True)
        subprocess.run(
            [*ffmpeg, "-stream_loop", str(LOOPS.get(case, 1) - 1), "-i", once, "-c", "copy", target], check=True
        )
    return [target] * COPIES.get(case, 1)


@contextmanager
def memory_readings() -> Iterator[list[float]]:
    """Of this process and its workers together, in MB. Shared libraries count once for each."""
    readings, ended = [0.0], threading.Event()

    def watch() -> None:
        while not ended.wait(0.2):
            with suppress(psutil.NoSuchProcess):
                readings.append(
                    sum(p.memory_info().rss for p in (psutil.Process(), *psutil.Process().children())) / 1e6
                )

    threading.Thread(target=watch, daemon=True).start()
    yield readings
    ended.set()


def row(case: str, videos: list[Path], warm_up: list[Path]) -> str:
    with Detector() as detector:
        list(detector.judge_many(warm_up * 3))
        with memory_readings() as readings:
            started = time.perf_counter()
            verdicts = list(detector.judge_many(videos))
            seconds = time.perf_counter() - started
    speed, cost = sum(v.coverage.read_s for v in verdicts) / seconds, seconds / timed(lambda: decode(videos), 1)
    return f"| {case} | {verdicts[0].status} | {speed:.1f} | {cost:.1f} | {max(readings):.0f} |"


def short_beside_long(short: Path, long: Path) -> str:
    """The long upload's worker is paused in turns, since a shared machine's speed drifts by more than the effect."""
    with Detector() as detector:
        list(detector.judge_many([short] * 3))
        (other := threading.Thread(target=detector.judge, args=[long])).start()
        time.sleep(2)
        worker = max(psutil.Process().children(), key=psutil.Process.nice)
        seconds = []
        for turn in (worker.suspend, worker.resume) * 15:
            turn()
            time.sleep(0.5)
            seconds.append(timed(lambda: detector.judge(short), 1))
        other.join()
    alone_s, beside_s = statistics.median(seconds[::2]), statistics.median(seconds[1::2])
    return f"a 10 s upload: {alone_s:.2f} s alone, and {beside_s / alone_s:.2f} x that beside a one-hour upload"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", default=list(CASES), choices=CASES, metavar="CASE")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    files = {case: made(case, options.video, options.work) for case in {"H.264", *options.only}}
    print("| upload | status | x real time | x decoding alone | peak MB |\n|---|---|---|---|---|")
    for case in options.only:
        print(row(case, files[case], files["H.264"]), flush=True)
    if long := files.get("one hour at 360p"):
        print(short_beside_long(*files["H.264"], *long))


if __name__ == "__main__":
    main()
