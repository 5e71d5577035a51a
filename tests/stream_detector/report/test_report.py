import subprocess

import av
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from dev import clips
from stream_detector.cli import main
from stream_detector.report.annotate import write_copy
from stream_detector.settings import Limits

HOSTILE = "<img src=x onerror=document.title=1> \"'#?%41.mp4"
UNSPECIFIED_MATRIX = 2
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser(need):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def report(tmp_path_factory, real):
    folder = tmp_path_factory.mktemp("uploads")
    pictures = [*clips.drifting(clips.photograph(), 3), *clips.drifting(clips.manipulated(), 3)]
    (folder / "a-real.mp4").write_bytes(real)
    (folder / HOSTILE).write_bytes(clips.encode(pictures, container="mpegts"))
    (folder / "broken.mp4").write_bytes(b"junk")
    assert main(["scan", str(folder), "--report", str(folder / "report")]) == 1
    return (folder / "report").rename(tmp_path_factory.mktemp("sent") / "moved") / "index.html"


@pytest.fixture
def page(browser, report):
    page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
    page.goto(report.as_uri())
    return page


def shown_s(page):
    video = page.locator("video").first
    while not video.evaluate("video => video.error || (video.readyState >= 2 && !video.seeking)"):
        page.wait_for_timeout(50)
    return video.evaluate("video => video.error ? video.error.message : video.currentTime")


def test_uploads_are_sorted_by_suspicion_and_names_stay_text(page):
    assert [name.rpartition("/")[2] for name in page.locator("h2").all_inner_texts()] == [
        HOSTILE,
        "broken.mp4",
        "a-real.mp4",
    ]
    assert page.title() == "stream-detector report"
    assert page.locator("article").first.locator("meter").count() == 5


def test_it_fits_a_phone(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_click_and_the_keyboard_seek_the_video(page):
    timeline = page.locator(".timeline").first
    timeline.click(position={"x": timeline.bounding_box()["width"] / 4, "y": 10})
    assert shown_s(page) == pytest.approx(1.5, abs=0.1)
    page.locator("article button").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    at_s = float(page.locator(":focus").get_attribute("data-at"))
    assert at_s >= 3 and shown_s(page) == pytest.approx(at_s, abs=0.01)


def test_an_annotated_video_has_a_box_and_its_sound(need, tmp_path, fake):
    (tmp_path / "silent.mp4").write_bytes(fake)
    mux = ["-i", "silent.mp4", "-f", "lavfi", "-i", "sine=440:d=2", "-c:v", "copy", "-c:a", "pcm_s16le", "a.mkv"]
    subprocess.run([need("ffmpeg"), "-v", "error", *mux], cwd=tmp_path, check=True)
    assert main(["scan", str(tmp_path / "a.mkv"), "--annotate", str(tmp_path / "out")]) == 0
    with av.open(tmp_path / "out" / "a.annotated.mp4") as copy:
        frames = list(copy.decode())
    pictures = [frame.to_ndarray(format="rgb24") for frame in frames if isinstance(frame, av.VideoFrame)]
    sound = np.concatenate([frame.to_ndarray()[0] for frame in frames if isinstance(frame, av.AudioFrame)])
    assert len(pictures) == 20
    assert all((np.abs(picture - np.array([215, 40, 30])).sum(2) < 40).sum() > 500 for picture in pictures)
    assert np.abs(np.fft.rfft(sound[:48_000])).argmax() == 440 and len(sound) / 48_000 == pytest.approx(2, abs=0.1)


def test_a_copy_keeps_its_colours_and_says_how_to_read_them(tmp_path):
    green = np.full((720, 1280, 3), (40, 200, 60), np.uint8)
    (tmp_path / "green.mp4").write_bytes(clips.encode([green] * 3))
    write_copy(tmp_path / "green.mp4", tmp_path / "copy.mp4", Limits(), longest_px=960)
    with av.open(tmp_path / "copy.mp4") as copy:
        frame = next(copy.decode(video=0))
    assert (frame.width, frame.height) == (960, 540)
    assert frame.colorspace != UNSPECIFIED_MATRIX
    assert frame.to_ndarray(format="rgb24").mean((0, 1)) == pytest.approx((40, 200, 60), abs=6)
