import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from playsmith_server.tasks.placement.point_process import spacing

GROUP_COUNT = 2
EDGES = np.linspace(0.3, 7, spacing.BIN_COUNT - 1)


def count_bins(positions, groups):
    """Return the histograms of a whole layout, computed independently of the incremental kernel."""
    counts = np.zeros((GROUP_COUNT, spacing.GROUP_COLUMN + GROUP_COUNT + 1))
    for position, group in zip(positions, groups, strict=True):
        (distance,), (nearest,) = KDTree(positions).query(position, [2])
        ranks = np.add(spacing.GROUP_RANKS, 1)
        distances = [distance, *KDTree(positions[groups == group]).query(position, ranks)[0]]
        counts[group, np.searchsorted(EDGES, distances) + spacing.BIN_COUNT * np.arange(len(distances))] += 1
        is_isolated = distance > spacing.INTERACTION_RADIUS
        counts[group, -1 if is_isolated else spacing.GROUP_COLUMN + groups[nearest]] += 1
    return counts


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(0, 25), st.integers(0, 40))
def test_surplus_changes_by_the_histograms_of_the_result(seed, new_count, old_count):
    random = np.random.default_rng(seed)
    positions = random.uniform(0, 20, (new_count + old_count, 2))
    groups = random.integers(GROUP_COUNT, size=len(positions))
    candidates = positions[:new_count, None] + random.uniform(-2, 2, (new_count, 6, 2))
    candidates[:, 0] = positions[:new_count]
    old_counts = count_bins(positions[new_count:], groups[new_count:])
    edges = np.tile(EDGES**2, (GROUP_COUNT, 1 + len(spacing.GROUP_RANKS), 1))
    table = spacing.SpacingTable(edges, 0 * old_counts, 0 * old_counts)

    table = spacing.move_objects(positions, groups, candidates, random.gumbel(size=(2, new_count, 6)), table)
    assert (positions[:new_count, None] == candidates).all(axis=-1).any(axis=-1).all()
    assert np.array_equal(table.surplus, (count_bins(positions, groups) - old_counts).clip(-16, 16))
