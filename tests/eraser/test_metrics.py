import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from examples.eraser import draw_frame
from playsmith.eraser import read_frame
from playsmith.eraser.dataset import list_pairs
from playsmith_server.tasks.eraser.dataset import Sample
from playsmith_server.tasks.eraser.inpaint.regions import find_holes
from playsmith_server.tasks.eraser.metrics import MethodScores, find_true_mask, inpaint_with_telea
from playsmith_server.tasks.eraser.pair_masks import find_mob_mask
from tests.requirements import require_shared_path


def create_sample(with_mobs, without_mobs):
    return Sample("", "", with_mobs, without_mobs, find_mob_mask(with_mobs, without_mobs))


@settings(max_examples=25)
@given(st.integers(0, 2**32))
def test_mask_has_the_mobs_and_shadows_but_no_clouds_or_ripples(seed):
    with_mobs, without_mobs = (np.array(draw_frame(seed, has_mobs)) for has_mobs in (True, False))
    true_mask = (with_mobs != without_mobs).any(axis=2)
    true_mask[:17] = False
    assert np.array_equal(find_mob_mask(with_mobs, without_mobs)[19:], true_mask[19:])

    ripples = np.random.default_rng(seed).integers(0, 6, (64, 64, 1), dtype=np.uint8)
    mask = find_mob_mask(with_mobs, np.maximum(without_mobs, ripples) - ripples)
    assert not mask[:10].any() and mask[true_mask].mean() > 0.85 and mask.sum() < 1.3 * true_mask.sum()


def test_metrics_have_their_defined_values():
    truth = np.tile(np.uint8([[100], [120]]), (10, 5, 3))
    mask = np.zeros((10, 10), bool)
    mask[:5] = True
    output = truth.copy()
    output[:5] = 110
    output[9, :5] += 9
    scores = MethodScores(lambda image, mask: output)
    scores.score_pair(Sample("", "", truth, truth, mask), mask)
    values = scores.summarize_scores()
    assert values["mask_psnr"] == values["pooled_mask_psnr"] == pytest.approx(20 * np.log10(255 / 10))
    assert values["frame_psnr"] == pytest.approx(10 * np.log10(255**2 / (50 + 81 / 20)))
    assert (values["texture_ratio"], values["outside_damaged_percent"]) == (0, 10)
    assert values["outside_mae"] == pytest.approx(0.9)


def test_real_minecraft_pairs_are_labelled_despite_clouds_and_water():
    scores = MethodScores(inpaint_with_telea)
    for pair in list_pairs(require_shared_path("eraser/minecraft-pairs"))[:6]:
        sample = create_sample(
            *(read_frame(path)[..., :3].copy() for path in (pair.with_path, pair.without_path))
        )
        clear_mask = find_true_mask(sample)
        assert sample.mask[clear_mask].mean() > 0.7 and sample.mask.sum() < 1.6 * clear_mask.sum()
        scores.score_pair(sample, clear_mask)
    assert scores.summarize_scores()["mask_psnr"] == pytest.approx(19.27, abs=0.02)


def test_large_region_is_not_erased_for_a_few_confident_pixels():
    logits = np.full((256, 256), -8, np.float32)
    logits[10:110, 10:110], logits[20:28, 20:28] = 1, 12
    logits[200:210, 200:210] = 12
    holes = find_holes(logits, threshold=4)
    assert holes[200:210, 200:210].all() and not holes[:150].any()
