import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dglmodels.data.splits import make_split, separate
from tests.small import DATA


@pytest.mark.parametrize(("kind", "sizes"), [("random", [1620, 540, 540]), ("per_class", [60, 500, 1000])])
def test_splits_are_disjoint_labelled_and_drawn_from_the_seed(kind, sizes):
    y = np.r_[np.arange(2700) % 3, [-1] * 300]
    split, again, other = (make_split(kind, y, None, seed) for seed in (0, 0, 1))
    parts = [split.train, split.val, split.test]
    assert [len(part) for part in parts] == sizes
    assert len(np.unique(np.concatenate(parts))) == sum(sizes) and (y[np.concatenate(parts)] >= 0).all()
    assert np.array_equal(split.test, again.test) and not np.array_equal(split.test, other.test)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=6), st.sampled_from([0.1, 0.6]), st.integers(0, 99))
def test_a_random_split_trains_on_every_class_and_keeps_their_shares(sizes, share, seed):
    sizes = np.array([*sizes, 100])
    y = np.repeat(np.arange(len(sizes)), sizes)
    split = make_split("random", y, None, seed, shares=(share, 0.2))
    assert set(y[split.train]) == set(y) and len(split.train) == int(round(share * len(y), 6))
    for nodes, expected in ((split.train, share), (split.val, 0.2), (split.test, 0.8 - share)):
        assert abs(np.bincount(y[nodes], minlength=len(sizes)) - expected * sizes).max() <= len(sizes)


def test_a_rare_label_among_several_is_in_every_part():
    y = np.stack([np.arange(500) % 2, np.arange(500) < 5], 1).astype(np.int8)
    for seed in range(10):
        assert [y[nodes, 1].sum() for nodes in vars(make_split("random", y, None, seed)).values()] == [3, 1, 1]


def test_the_inductive_setting_keeps_no_edge_between_splits():
    kept = DATA.edges[:, separate(DATA.edges, DATA.nodes, make_split("given", DATA.y, DATA.roles, 0))]
    assert 0 < kept.shape[1] < DATA.edges.shape[1] and np.array_equal(DATA.roles[kept[0]], DATA.roles[kept[1]])
