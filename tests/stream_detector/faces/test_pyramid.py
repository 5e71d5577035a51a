import cv2
import numpy as np
import pytest

from dev import clips
from stream_detector.faces.networks import load_finder
from stream_detector.faces.pyramid import build_levels, mosaic, strips
from stream_detector.settings import Settings


@pytest.mark.parametrize("height", [160, 164, 320, 700])
def test_strips_give_the_answers_of_the_whole_mosaic(height):
    pnet = load_finder("mtcnn", Settings().cache_dir).pnet
    canvas = mosaic(build_levels(cv2.resize(clips.photograph(), (height, height)), 12))
    in_strips = np.concatenate([pnet(strip[None])[1] for strip in strips(canvas)], 2)
    np.testing.assert_allclose(in_strips, pnet(canvas[None])[1], atol=1e-4)
