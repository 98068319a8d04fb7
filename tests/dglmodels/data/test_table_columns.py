"""What each column of a table is taken for."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from dglmodels.data.features import raw_features
from dglmodels.data.loading import load
from dglmodels.data.scaling import Scaling
from dglmodels.errors import DataError

RNG = np.random.default_rng(0)
Y = np.arange(90) % 3
NODES = pd.DataFrame({"id": range(90), "label": Y, "size": RNG.normal(size=90).round(3)})
EDGES = "source,target\n0,1\n2,1\n"


@pytest.fixture
def read(tmp_path):
    def read(columns=None, edges=EDGES, **keys):
        NODES.assign(**columns or {}).to_csv(tmp_path / "nodes.csv", index=False)
        (tmp_path / "edges.csv").write_text(edges)
        return load(tmp_path, **keys)

    return read


def test_categories_and_dates_are_features_and_identifiers_are_not(read):
    data = read(
        {
            "plan": RNG.choice(["free", "pro", ""], 90),
            "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(900, size=90), "D"),
            "customer_id": RNG.permutation(10**6)[:90],
            "row": range(1, 91),
            "email": [f"user{node}@example.org" for node in range(90)],
            "class name": np.array(["a", "b", "c"])[Y],
        }
    )
    x, recipe = raw_features("nodes", data)
    assert data.feature_names == ("joined", "size") and recipe.categories == {"plan": ["free", "pro"]}
    assert x.shape == (90, 4)
    assert all(name in " ".join(data.notes[1:]) for name in ("customer_id", "row", "email", "class name"))


def test_codes_are_categories_when_they_are_named_so(read):
    data = read({"zip": RNG.choice([10115, 80331], 90)}, categories=["zip"])
    assert raw_features("nodes", data)[1].categories == {"zip": ["10115", "80331"]}


@pytest.mark.parametrize("empty", ["", "NA", "NaN", "n/a", "NULL"])
def test_an_empty_value_gets_the_mean_of_the_training_nodes(read, empty):
    x = read({"size": [empty, *NODES["size"][1:]]}).x
    filled = Scaling.fit("none", x, np.arange(30)).scale(x)
    assert filled[0, 0] == pytest.approx(NODES["size"][1:30].mean(), abs=1e-6) and np.array_equal(filled[1:], x[1:])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_scaled_columns_do_not_depend_on_their_units(form):
    x = np.stack([RNG.normal(size=200), RNG.random(200) < 0.5, RNG.random(200) * (RNG.random(200) < 0.05)], 1)
    found = []
    for values in (x, x * [1e6, 1e-3, 40] + [3e6, 0, 0]):
        matrix = form(values.astype(np.float32))
        found.append(sp.csr_array(Scaling.fit("columns", matrix, None).scale(matrix)).toarray())
    np.testing.assert_allclose(*found, atol=1e-5)
    assert np.array_equal(found[0][:, 1:] == 0, x[:, 1:] == 0)


def test_na_among_numbered_classes_is_no_label(read):
    data = read({"label": np.where(np.arange(90) < 9, "NA", Y.astype(str))})
    assert data.class_names == ("0", "1", "2") and np.array_equal(data.y, np.where(np.arange(90) < 9, -1, Y))
    assert read({"label": np.array(["a", "b", "?"])[Y]}, unlabelled=["?"]).class_names == ("a", "b")


@pytest.mark.parametrize(
    "spellings", [["a", "a|b", "b|a"], ["a", "a; b", "b,a"], ["['a']", "['a', 'b']", "['b', 'a']"]]
)
def test_several_labels_are_asked_about_and_then_read(read, spellings):
    with pytest.raises(DataError, match="set `task: multilabel`"):
        read({"label": np.array(spellings)[Y]})
    data = read({"label": np.array(spellings)[Y]}, task="multilabel")
    assert data.class_names == ("a", "b") and np.array_equal(data.y, np.stack([Y >= 0, Y > 0], 1))


@pytest.mark.parametrize("values", [RNG.normal(size=90).round(2), RNG.integers(1000, 9000, 90)])
def test_numbers_as_labels_are_asked_about_and_then_read(read, values):
    with pytest.raises(DataError, match="set `task: regression`"):
        read({"label": values})
    np.testing.assert_allclose(read({"label": values}, task="regression").y[:, 0], values)


def test_a_copy_of_the_label_is_refused_in_any_form(read):
    with pytest.raises(DataError, match="`is_0` is the label by another name"):
        read({f"is_{label}": (label == Y).astype(int) for label in range(3)})
    price = RNG.normal(size=90).round(2)
    with pytest.raises(DataError, match="`cents` is the label by another name"):
        read({"label": price, "cents": 100 * price}, task="regression")


def test_mask_columns_and_numbered_split_columns_are_the_splits(read):
    roles = RNG.integers(1, 4, (2, 90))
    masked = read({f"{name}_mask": roles[0] == role for role, name in enumerate(("train", "val", "test"), 1)})
    several = read({f"split_{i}": np.array(["", "train", "val", "test"])[own] for i, own in enumerate(roles)})
    assert np.array_equal(masked.roles, roles[0]) and np.array_equal(several.roles, roles)
    assert masked.feature_names == several.feature_names == ("size",)


@pytest.mark.parametrize("edges", ["0 1\n2 1\n", "# Nodes: 90\n0\t1\n2\t1", "0,1\r\n2,1\r\n", "0 1 {}\n2 1 {}\n"])
def test_a_plain_edge_list_is_the_table(read, edges):
    assert np.array_equal(read(edges=edges).links.directions, read().links.directions)
    assert np.array_equal(read(edges=edges).edges, [[0, 1], [1, 2]])


def test_weights_are_read_checked_and_can_be_left_out(read):
    for edges in ("source,target,weight\n0,1,4\n2,1,1\n", "0 1 4\n2 1 1\n"):
        assert read(edges=edges).links.weights.tolist() == [[1, 0], [0, 0.25]]
    negative = "source,target,weight\n0,1,4\n2,1,-1\n"
    with pytest.raises(DataError, match=r"row 3: the weight is -1\. .*`weight: false`"):
        read(edges=negative)
    assert read(edges=negative, weight=False).links.weights is None


def test_a_file_of_feature_indices_stays_sparse(read, tmp_path):
    (tmp_path / "words.json").write_text(json.dumps({"5": [0, 999_999], "2": [3, 3]}))
    x, _ = raw_features("nodes", read(features_file="words.json", features=[]))
    assert x.shape == (90, 1_000_000) and dict(x.todok().items()) == {(5, 0): 1, (5, 999_999): 1, (2, 3): 1}


def test_twitch_engb_is_read_after_one_error(real_data):
    with pytest.raises(DataError, match=r"(?s)ENGB_target\.csv: id,days,mature.*`features_file`.*`label`.*`id`"):
        load(real_data / "twitch-engb")
    files = {"nodes": "ENGB_target.csv", "edges": "ENGB_edges.csv", "features_file": "ENGB.json"}
    data = load(real_data / "twitch-engb", id="new_id", label="mature", **files)
    assert (data.nodes, data.edges.shape[1], data.feature_names) == (7126, 35324, ("days", "partner", "views"))
    assert sp.issparse(raw_features("twitch", data)[0])


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d.%m.%Y %H:%M", "%B %d, %Y", "%d-%b-%Y"])
def test_dates_are_read_in_any_form_that_tells_the_day_from_the_month(form, read):
    dates = pd.date_range("2020-01-01", periods=90, freq="5D")
    assert np.array_equal(read({"joined": dates.strftime(form)}).x, read({"joined": dates}).x)


def test_dates_that_may_start_with_the_day_or_the_month_are_refused(read):
    with pytest.raises(DataError, match=r"row 3: the date '01/02/2020' .* may start with the day or the month"):
        read({"joined": pd.date_range("2020-01-01", periods=90, freq="MS").strftime("%d/%m/%Y")})
