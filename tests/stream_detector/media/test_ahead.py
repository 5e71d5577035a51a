import threading

import numpy as np
import pytest

from stream_detector.media.ahead import read_ahead

SMALL, HD, HUGE = (np.broadcast_to(np.uint8(0), (*size, 3)) for size in ((9, 16), (1080, 1920), (4320, 7680)))


@pytest.mark.parametrize("picture", [SMALL, HD, HUGE], ids=["small", "1080p", "8K"])
def test_every_picture_comes_in_order_before_the_error(picture):
    def pictures():
        yield from ((time_s, picture) for time_s in range(20))
        raise ValueError("damaged")

    seen = []
    with pytest.raises(ValueError, match="damaged"):
        for time_s, _ in read_ahead(pictures()):
            seen.append(time_s)
    assert seen == list(range(20))


@pytest.mark.parametrize(("picture", "most"), [(SMALL, 6), (HUGE, 1)], ids=["small", "8K"])
def test_decoding_runs_only_so_far_ahead_and_ends_with_the_reader(picture, most):
    decoders, filled = [], threading.Event()

    def pictures():
        for time_s in range(100):
            decoders.append(threading.current_thread())
            if len(decoders) == most:
                filled.set()
            yield time_s, picture

    reader = read_ahead(pictures())
    next(reader)
    assert filled.wait(60)
    reader.close()
    assert len(decoders) == most and not decoders[0].is_alive()
