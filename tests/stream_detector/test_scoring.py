from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_detector.batcher import Batcher
from stream_detector.extraction import Extraction, Sample
from stream_detector.model.bundle import load_bundle
from stream_detector.runtime.engine import Engine
from stream_detector.scoring import Scoring
from stream_detector.settings import Judging, Limits
from stream_detector.skimming import Skimming
from stream_detector.upload import Upload
from stream_detector.verdicts.judge import Findings
from trainer.recipe import load_recipe

seeds = st.text(min_size=1, max_size=3, alphabet="0123456789abcdef")


def scored(frames, seed="a", review_at=0.99, max_waiting=8):
    """Each frame maps tracks to their true logits. Gives the tracks, and the (frame, track)s that the engine saw."""
    seen = []

    def run(crops):
        places = [tuple(crop[0, 0, :2].tolist()) for crop in crops]
        seen.extend(places)
        return np.array([[frames[frame][track]] * 2 for frame, track in places], float)

    with closing(Batcher(Engine(run, "table", "float32", 4, 2, 0, {}), 0)) as batcher:
        scoring = Scoring(Findings(), Upload("a"), Skimming(seed, review_at), batcher, max_waiting)
        for number, frame in enumerate(frames):
            crops = {track: np.full((8, 8, 3), (number, track, 0), np.uint8) for track in frame}
            scoring.add([Sample(track, number, (0, 0, 1, 1), np.zeros((5, 2)), crop) for track, crop in crops.items()])
            scoring.add([])
        scoring.finish()
    return scoring.findings.tracks, seen


def one_face(logits):
    return [{0: logit} for logit in logits]


@given(st.lists(st.dictionaries(st.integers(0, 2), st.floats(-6, 3)), max_size=30), seeds)
def test_every_sample_is_filed_in_order_and_only_scored_ones_are_suspect_or_evidence(frames, seed):
    tracks, seen = scored(frames, seed)
    assert len(seen) == len(set(seen))
    assert tracks == scored(frames, seed, max_waiting=0)[0]
    for number in {track for frame in frames for track in frame}:
        track = tracks[number]
        assert track.times_s == [index for index, frame in enumerate(frames) if number in frame]
        for frame, (logit, _) in zip(track.times_s, track.logits, strict=True):
            assert logit == frames[int(frame)][number] if (frame, number) in seen else logit < 0
        assert all((track.times_s[index], number) in seen for index, _ in track.evidence())


@given(st.integers(0, 20), st.integers(0, 20), seeds, st.sampled_from([(0.99, 6), (0.2, -1)]))
def test_three_suspect_samples_in_a_row_are_all_scored_wherever_they_lie(before, after, seed, case):
    review_at, suspect = case
    logits = [-4] * before + [suspect] * 3 + [-4] * after
    tracks, _ = scored(one_face(logits), seed, review_at)
    assert [logit for logit, _ in tracks[0].logits] == logits


def test_a_short_calm_face_is_scored_whole():
    assert len(scored(one_face([-3] * 5))[1]) == 5


def test_under_half_of_a_calm_face_is_scored_and_the_seed_decides_which():
    first, second, unseeded = (set(scored(one_face([-3] * 200), seed)[1]) for seed in ("a", "b", None))
    assert 200 / 3 < len(first) < 200 / 2 and first != second
    assert len(unseeded) == 200


@pytest.mark.parametrize(
    ("recipe", "asked", "skims"),
    [
        (None, {}, True),
        (None, {"samples_per_s": 2}, False),
        (None, {"every_nth_frame": 10}, False),
        ("coatnet-bagging", {}, False),
    ],
)
def test_only_the_default_rate_is_skimmed(recipe, asked, skims):
    design = load_recipe(recipe).manifest() if recipe else load_bundle().manifest
    assert Extraction(Judging(**asked), Limits(), design).may_skim == skims
