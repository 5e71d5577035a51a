from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from dev import clips
from stream_detector.faces.networks import load_finder
from stream_detector.faces.offload import offloaded
from stream_detector.pipeline import Pipeline
from stream_detector.runtime import faces
from stream_detector.runtime.engine import GPU_FACES, has_gpu_driver, probe_crops, with_face_networks
from stream_detector.settings import Settings
from stream_detector.upload import Upload

ON_A_GPU = pytest.param("cuda", marks=[pytest.mark.gpu, pytest.mark.skipif(not has_gpu_driver(), reason="no GPU")])
CROWD = clips.encode(clips.drifting(np.tile(clips.photograph()[:256, 96:352], (2, 3, 1)), 2))


@pytest.fixture(scope="module")
def pipeline():
    with Pipeline(Settings(device="cpu")) as pipeline:
        yield pipeline


@pytest.fixture(scope="module", params=["cpu", ON_A_GPU])
def networks(pipeline, request):
    engine = with_face_networks(pipeline.engine, probe_crops(pipeline.bundle), request.param)
    assert not engine.rejected
    return engine.face_networks


def judge(pipeline, networks):
    pipeline.engine = replace(pipeline.engine, face_networks=networks)
    return pipeline.judge(Upload("crowd"), CROWD).verdict


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        *(("pnet", (1, *size)) for size in [(16, 224), (138, 138), (140, 48), (266, 400), (80, 2304)]),
        *(("rnet", (count, 24, 24)) for count in (1, 6, faces.BATCH, 2 * faces.BATCH + 1)),
        ("onet", (9, 48, 48)),
    ],
)
def test_any_shape_gets_the_answers_of_the_workers_own_network(networks, name, shape):
    own, (count, height, width) = load_finder("mtcnn", Settings().cache_dir), shape
    pixels = cv2.resize(clips.photograph(), (width, count * height)).reshape(*shape, 3)
    for ours, theirs in zip(getattr(offloaded(own, networks), name)(pixels), getattr(own, name)(pixels), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=faces.TOLERANCE / 2, strict=True)


def test_a_worker_that_asks_finds_the_same_faces(pipeline, networks):
    asked = set()
    theirs = judge(pipeline, lambda name, squares: asked.add(name) or networks(name, squares))
    own = judge(pipeline, None)
    assert asked == {"pnet", "rnet", "onet"} and len(theirs.faces) == len(own.faces) == 6
    assert [face.score for face in theirs.faces] == pytest.approx([face.score for face in own.faces], abs=0.02)


@pytest.mark.parametrize("fault", [lambda squares: np.full((len(squares), 6, 64, 64), np.nan), lambda _: 1 / 0])
def test_a_failing_device_is_a_passing_error_and_never_a_picture_without_faces(pipeline, networks, monkeypatch, fault):
    with monkeypatch.context() as patch:
        patch.setitem(networks._runs, "pnet", fault)
        failed = judge(pipeline, networks)
    assert (failed.action, failed.error.code, failed.error.retryable) == ("review", "model_failed", True)
    assert len(judge(pipeline, networks).faces) == 6


def test_networks_that_disagree_are_left_to_the_workers(pipeline, monkeypatch):
    sound, spoilt = faces.load_mtcnn(), faces.load_mtcnn()
    torch.nn.init.zeros_(spoilt["rnet"][1].conv1.weight)
    monkeypatch.setattr(faces, "load_mtcnn", iter([sound, spoilt]).__next__)
    engine = with_face_networks(replace(pipeline.engine, face_networks=None), probe_crops(pipeline.bundle), "cpu")
    assert engine.face_networks is None and "rnet differs" in engine.rejected[GPU_FACES]
