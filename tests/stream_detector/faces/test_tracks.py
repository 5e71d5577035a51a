from itertools import chain

import cv2
import numpy as np
import pytest

from dev import clips


def head(name="collins", picture=None):
    x, y, side = {"collins": (128, 24, 192), "hopper": (90, 50, 352)}[name]
    picture = clips.photograph(name) if picture is None else picture
    return cv2.resize(picture[y : y + side, x : x + side], (192, 192), interpolation=cv2.INTER_AREA)


def test_one_fake_among_four_is_found_and_the_others_are_left_alone(detector):
    grid = np.vstack(
        [np.hstack([head(), head("hopper")]), np.hstack([head("hopper"), head(picture=clips.manipulated())])]
    )
    verdict = detector.judge(clips.encode(clips.drifting(grid, 4)))
    assert [face.score >= verdict.policy.review_at for face in verdict.faces] == [True, False, False, False]
    assert min(verdict.faces[0].evidence[0].box) > 0.5


def test_two_fake_seconds_near_the_end_are_located(detector):
    shots = [head()] * 280, [head(picture=clips.manipulated())] * 10, [head()] * 10
    verdict = detector.judge(clips.encode(chain(*shots), rate=5))
    [segment] = verdict.faces[0].segments
    assert verdict.label == "fake"
    assert (segment.start_s, segment.end_s) == pytest.approx((56, 58), abs=0.7)


def test_a_cut_starts_a_new_track(detector):
    assert len(detector.judge(clips.encode([head()] * 20 + [head("hopper")] * 20)).faces) == 2


def test_sixty_four_faces_are_each_judged(detector):
    assert len(detector.judge(clips.still(np.tile(head(), (8, 8, 1)))).faces) == 64


def test_a_picture_without_a_face_is_allowed(detector):
    verdict = detector.judge(clips.encode(clips.drifting(clips.scenery(), 1)))
    assert (verdict.status, verdict.label, verdict.score, verdict.action) == ("no_face", None, None, "allow")


@pytest.mark.parametrize("turns", [1, 2, 3])
@pytest.mark.parametrize(("side_px", "seconds"), [(384, 3), (128, 8)])
def test_a_turned_face_that_enters_an_empty_shot_is_found(detector, turns, side_px, seconds):
    empty = cv2.resize(clips.scenery(), (1280, 720))
    entered = empty.copy()
    entered[:side_px, :side_px] = np.rot90(cv2.resize(head(), (side_px, side_px)), turns)
    assert len(detector.judge(clips.encode([empty] * 6 + [entered] * 2 * seconds, rate=2)).faces) == 1
