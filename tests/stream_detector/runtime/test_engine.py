import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from stream_detector.errors import SetupError
from stream_detector.model.bundle import load_bundle
from stream_detector.runtime import engine
from stream_detector.settings import Settings

BUILD_WITHOUT_A_GPU = """
import torch
torch.cuda.get_device_capability = lambda *_: (9, 0)
torch.cuda.current_device = lambda: 0
torch.cuda.mem_get_info = lambda *_: (2**36, 2**36)
from stream_detector.model.bundle import load_bundle
from stream_detector.model.ensemble import load_ensemble
from stream_detector.runtime import trt

class Runtime:  # torch-tensorrt loads the engine that it has built, and that step alone needs a GPU.
    def __init__(self, logger): ...
    def deserialize_cuda_engine(self, engine):
        print(engine.nbytes)
        raise SystemExit

trt.tensorrt.Runtime = Runtime
trt.build(load_ensemble(load_bundle()), torch.float16, 160, 128)
"""
WATCHED = """
import sys
sys.addaudithook(lambda event, what: event in ("socket.connect", "socket.getaddrinfo") and print("network", what))
from stream_detector import Detector
from stream_detector.runtime.engine import PROBES
with Detector() as detector:
    print(detector.judge(PROBES).status, "torch" in sys.modules, "trainer" in sys.modules)
"""


def python(code, **variables):
    return subprocess.check_output([sys.executable, "-c", code], text=True, env=os.environ | variables).strip()


def test_openvino_agrees_with_eager():
    loaded = engine.load_engine(load_bundle(), Settings(device="cpu"))
    assert loaded.backend == "openvino" and loaded.disagreement < engine.TOLERANCE


def test_an_engine_that_disagrees_is_not_used(monkeypatch):
    monkeypatch.setattr(engine.cpu, "Network", lambda *_: lambda crops: [np.zeros((len(crops), 6))])
    loaded = engine.load_engine(load_bundle(), Settings(device="cpu"))
    assert loaded.backend == "eager" and "differ from eager" in loaded.rejected["openvino"]


STARVED = """
import resource
import numpy as np, psutil
from stream_detector.faces.networks import load_finder
from stream_detector.settings import Settings

pnet, large = load_finder("mtcnn", Settings().cache_dir).pnet, np.zeros((1, 1000, 2000, 3), np.uint8)
for size in {earlier}:
    pnet(large[:, :size, :size])
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 2**23, -1))
try:
    print([answer.shape for answer in pnet(large)])
except Exception:
    print("refused")
"""


@pytest.mark.parametrize("earlier", [[], [64]])
def test_a_network_without_memory_gives_no_empty_or_old_answer(earlier):
    assert python(STARVED.format(earlier=earlier)) == "refused"


def test_a_missing_gpu_is_an_error(monkeypatch):
    monkeypatch.setattr(engine, "has_gpu_driver", lambda: False)
    with pytest.raises(SetupError, match="GPU was asked for"):
        engine.load_engine(load_bundle(), Settings(device="cuda"))


@pytest.mark.slow
def test_a_first_start_calls_no_one_and_a_second_needs_no_torch(tmp_path):
    fresh = {
        "STREAM_DETECTOR_CACHE_DIR": str(tmp_path),
        "STREAM_DETECTOR_DEVICE": "cpu",
        "HOME": str(tmp_path),
        "CI": "",
    }
    assert python(WATCHED, **fresh) == "scored True False"
    assert python(WATCHED, **fresh) == "scored False False"
    assert not (tmp_path / "intel").exists()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="TensorRT runs on Linux")
def test_the_whole_graph_becomes_one_tensorrt_engine():
    assert int(python(BUILD_WITHOUT_A_GPU).split()[-1]) > 5e6


@pytest.mark.gpu
@pytest.mark.skipif(not engine.has_gpu_driver(), reason="there is no GPU")
@pytest.mark.parametrize("backend", ["cuda", "tensorrt"])
def test_a_gpu_back_end_agrees_with_eager_at_every_batch_size_and_in_every_lane(backend):
    assert torch.cuda.is_available(), "there is a driver, and torch cannot use it"
    if backend == "tensorrt":
        pytest.importorskip("torch_tensorrt")
    bundle = load_bundle()
    fast, eager = (engine.load_engine(bundle, Settings(backend=name)) for name in (backend, "eager"))
    assert fast.precision == "float16" and fast.face_networks
    probes, rng = engine.probe_crops(bundle), np.random.default_rng(0)
    expected = eager.run(probes)
    batches = [rng.integers(len(probes), size=count) for count in (1, 9, 33, fast.batch) * 10]
    with ThreadPoolExecutor(fast.lanes) as threads:
        for batch, logits in zip(batches, threads.map(lambda batch: fast.run(probes[batch]), batches), strict=True):
            assert logits == pytest.approx(expected[batch], abs=engine.TOLERANCE)
