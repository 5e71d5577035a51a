import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dev import clips
from trainer.forgeries import forge
from trainer.forgeries.damage import damaged

COLLINS, HOPPER = (
    forge.Portrait(
        cv2.resize(clips.photograph(name)[top : top + side, left : left + side], (160, 160)),
        (clips.LANDMARKS[name] - (left, top)) / side,
    )
    for name, left, top, side in [("collins", 160, 56, 128), ("hopper", 144, 110, 240)]
)
FORGERS = {
    "self-blend": lambda rng: forge.self_blend(COLLINS, rng),
    "swap": lambda rng: forge.swap(COLLINS, [HOPPER], rng),
    "graft": lambda rng: forge.graft(COLLINS, HOPPER, rng),
    "regenerated": lambda rng: forge.regenerated(COLLINS, cv2.blur(COLLINS.crop, (5, 5)), rng),
}
seeds = st.integers(0, 2**32)


@settings(max_examples=60)
@given(seeds, st.floats(0, 1))
def test_damage_does_not_depend_on_which_picture_is_called_fake(seed, severity):
    one, other, mask = FORGERS["graft"](np.random.default_rng(seed))
    real, fake, _ = damaged(forge.Forgery(one, other, mask), severity, np.random.default_rng(seed))
    alone = [
        damaged(forge.Forgery(picture, picture, mask), severity, np.random.default_rng(seed))[:2]
        for picture in (one, other)
    ]
    np.testing.assert_array_equal(alone, [(real, real), (fake, fake)])


@pytest.mark.parametrize("kind", FORGERS)
@settings(max_examples=20)
@given(seeds)
def test_a_forgery_changes_what_its_mask_covers_and_nothing_else(kind, seed):
    real, fake, mask = FORGERS[kind](np.random.default_rng(seed))
    changed = (real != fake).any(2)
    assert changed[mask > 0.5].mean() > 0.5 and (mask == 0).any() and not changed[mask == 0].any()
