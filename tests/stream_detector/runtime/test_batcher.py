import threading
import time
from contextlib import closing

import numpy as np
import pytest

from stream_detector.batcher import Batcher
from stream_detector.runtime.engine import Engine


def batcher(sizes, wait_s):
    def run(crops):
        sizes.append(len(crops))
        return np.where(crops == 9, np.nan, crops * 2.0)

    return closing(Batcher(Engine(run, "test", "float32", 4, 1, 0, {}), wait_s))


def test_crops_share_a_batch_and_a_nan_spoils_only_its_own():
    with batcher(sizes := [], wait_s=60) as shared:
        *good, bad = [shared.submit(np.array([value])) for value in (1, 2, 3, 9)]
        assert [result.result(5).logits[0] for result in good] == [2, 4, 6]
        assert bad.exception(5).code == "model_failed"
    assert sizes == [4]


def test_a_lone_crop_does_not_wait_for_a_full_batch():
    with batcher(sizes := [], wait_s=0.01) as shared:
        assert shared.submit(np.array([1])).result(5).logits[0] == 2
    assert sizes == [1]


@pytest.mark.parametrize(("patience_s", "expected"), [(600, [0, 2, 1]), (0.001, [0, 1, 2])])
def test_a_crop_gives_way_only_while_its_patience_lasts(patience_s, expected):
    order, released = [], threading.Event()

    def run(crops):
        released.wait()
        order.append(crops.item())
        return crops

    with closing(Batcher(Engine(run, "test", "float32", 1, 1, 0, {}), 0)) as shared:
        shared.submit(np.array([0]))
        shared.submit(np.array([1]), patience_s)
        time.sleep(0.01)
        shared.submit(np.array([2]))
        released.set()
    assert order == expected
