import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dglmodels.data.features import raw_features
from dglmodels.data.loading import load
from dglmodels.errors import DataError

NODES = """id,label,text,split,age,score
007,NA,graph neural nets,train,31,0.5
7,EU,"neural, deep nets",train,45,1.25
2304.07630,NA,deep graph,val,27,-3.5
b,EU,more graph nets,test,52,1200.75
c,,nets,,19,0
"""
EDGES = "source,target\n007,7\n7,2304.07630\nb,007\n"


def read(folder, nodes=NODES, edges=EDGES, **columns):
    for name, content in (("nodes.csv", nodes), ("edges.csv", edges)):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load(folder, **columns)


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype={"id": str, "source": str, "target": str}, keep_default_na=False)


def assert_clean(data):
    assert data.ids.to_pylist() == ["007", "7", "2304.07630", "b", "c"]
    assert data.class_names == ("EU", "NA") and data.y.tolist() == [1, 0, 1, 0, -1]
    assert data.roles.tolist() == [1, 1, 2, 3, 0]
    assert data.x.tolist() == [[31, 0.5], [45, 1.25], [27, -3.5], [52, 1200.75], [19, 0]]
    assert data.edges.tolist() == [[0, 0, 1], [1, 3, 2]]
    assert data.texts[:2] == ["graph neural nets", "neural, deep nets"]


SAVED = {
    "clean": lambda text: text,
    "BOM": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line break": str.rstrip,
    "semicolons and decimal commas": lambda text: frame(text).to_csv(sep=";", decimal=",", index=False),
    "quoted decimal commas": lambda text: frame(text).to_csv(decimal=",", index=False),
    "tabs": lambda text: frame(text).to_csv(sep="\t", index=False),
    "index column": lambda text: frame(text).to_csv(),
    "columns in another order": lambda text: frame(text).iloc[:, ::-1].to_csv(index=False),
    "all quoted": lambda text: frame(text).to_csv(index=False, quoting=1),
    "header case and spaces": lambda text: frame(text).rename(columns=lambda n: f" {n.upper()} ").to_csv(index=False),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n", 2) + "  \n,,,,,\n",
    "title rows": lambda text: "Export of 2 May, final\n\n" + text,
    "quoted line break": lambda text: text.replace("neural, deep", "neural,\r\ndeep"),
    "spaces after commas": lambda text: text.replace(",train,", ", Train, ").replace("b,007", "b, 007"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_users_save_it_gives_the_clean_result(form, tmp_path):
    assert_clean(read(tmp_path, SAVED[form](NODES), SAVED[form](EDGES)))


def test_gzip_and_parquet(tmp_path):
    frame(NODES).to_parquet(tmp_path / "nodes.parquet")
    (tmp_path / "Edges.TSV.gz").write_bytes(gzip.compress(EDGES.replace(",", "\t").encode()))
    assert_clean(load(tmp_path))


def test_other_column_names_and_chosen_features(tmp_path):
    nodes, edges = NODES.replace("id,label,text", "Paper ID,Topic,title"), EDGES.replace("source,target", "from,to")
    data = read(tmp_path, nodes, edges, id="paper_id", label="topic", text=["title"], source="from", target="to")
    assert_clean(data)
    assert data.notes[0].startswith("features are the columns age, score, not the text")
    assert read(tmp_path, features=["Score"]).x.shape == (5, 1)


@pytest.mark.parametrize(
    ("nodes", "edges", "message"),
    [
        (NODES, EDGES + "\nb,zz\nyy,b\n", r"edges.csv, row 6: the target 'zz' is no id in nodes.csv"),
        (NODES + "b,EU,x,,1,1\n", EDGES, r"nodes.csv, row 7: the id 'b' already stands in row 5"),
        (NODES.replace("1.25", "inf"), EDGES, r"nodes.csv, row 3: the feature `score` is inf"),
        (
            NODES.replace("1.25", "high"),
            EDGES,
            r"nodes.csv, row 3: 'high' in the feature column `score` is not a plain",
        ),
        (NODES.replace("deep graph", '"deep graph'), EDGES, r"nodes.csv, row 4: a quote opens here and is not closed"),
        (NODES.replace("45", '"1,045"'), EDGES, r"nodes.csv, row 3: '1,045' .* is ambiguous.*decimal"),
        (NODES.replace(",val,", ",,"), EDGES, r"nodes.csv: no node is in the `val` split"),
        (NODES.replace(",val,", ",holdout,"), EDGES, r"nodes.csv, row 4: the split 'holdout' must be"),
        (NODES.replace("c,,nets,,", "c,,nets,test,"), EDGES, r"nodes.csv, row 6: .* `test` split but has no label"),
        (NODES.replace("deep graph", "deep, graph"), EDGES, r"nodes.csv, row 4: has 7 fields where the header has 6"),
        (NODES.replace("id,", "key,"), EDGES, r"nodes.csv: none of the first 30 rows is a header with `id`"),
        (NODES.replace("label", "class"), EDGES, r"nodes.csv: there is no column `label` among id, class"),
        (NODES.replace("score", "Age"), EDGES, r"two columns named `age`"),
        (NODES.replace("deep graph", "café").encode("cp1252"), EDGES, r"nodes.csv: .*UTF-8"),
        (NODES.encode("utf-16"), EDGES, r"nodes.csv: .*UTF-8"),
        (NODES + "Total,,,,174,1199\n", EDGES, r"nodes.csv, row 7: this looks like a row of totals"),
        (
            SAVED["semicolons and decimal commas"](NODES).replace("45", "1.045"),
            EDGES,
            r"row 3: '1.045' .* is ambiguous",
        ),
        (NODES.splitlines()[0], EDGES, r"nodes.csv: there are no rows"),
    ],
)
def test_a_bad_table_is_refused_with_its_file_and_row(nodes, edges, message, tmp_path):
    with pytest.raises(DataError, match=message):
        read(tmp_path, nodes, edges)


def test_the_decimal_mark_settles_an_ambiguous_file(tmp_path):
    nodes = NODES.replace("45", '"1,045"')
    assert read(tmp_path, nodes, decimal=".").x[1].tolist() == [1045, 1.25]
    assert read(tmp_path, nodes, decimal=",", features=["age"]).x[1, 0] == np.float32(1.045)


def test_a_given_decimal_mark_never_swallows_the_other_one(tmp_path):
    with pytest.raises(DataError, match=r"row 2: '0.5' .* marks neither decimals nor thousands"):
        read(tmp_path, decimal=",")


def test_the_label_never_becomes_a_feature(tmp_path):
    nodes = pd.DataFrame({"id": range(40), "topic": list("ab") * 20, "label": [0, 1] * 20, "size": np.arange(40) % 7})
    assert read(tmp_path, nodes.to_csv(), "source,target", label="topic").feature_names == ("size",)
    with pytest.raises(DataError, match="`class_number` is the label by another name"):
        read(tmp_path, nodes.rename(columns={"label": "class_number"}).to_csv(), "source,target", label="topic")


def test_nan_in_parquet_is_no_label(tmp_path):
    pq.write_table(
        pa.table({"id": [1, 2, 3], "label": np.array([0, np.nan, 1]), "a": [1, 2, 3]}), tmp_path / "nodes.parquet"
    )
    (tmp_path / "edges.csv").write_text("source,target\n1,2")
    assert load(tmp_path).y.tolist() == [0, -1, 1]


def test_odd_edges_are_reported_once(tmp_path):
    data = read(tmp_path, edges=EDGES + "7,007\n7,007\nb,b\n")
    assert_clean(data)
    assert data.notes[-1] == (
        "2 one-way edges were made two-way, unless data.direction is set; 1 repeated edges were merged; "
        "1 self-loops were dropped; 1 nodes have no edge"
    )


def test_text_without_features_is_tf_idf_that_new_nodes_can_get(tmp_path):
    data = read(tmp_path, features=[])
    x, recipe = raw_features("nodes", data)
    assert recipe.vocabulary == ["deep", "graph", "nets", "neural"]
    new = read(tmp_path, "id,text\nx,unseen words\n007,Graph neural nets!\n", "source,target\n", training=False)
    np.testing.assert_allclose(recipe.apply(new), [[0, 0, 0, 0], x[0]])


def test_the_label_never_becomes_text(tmp_path):
    with pytest.raises(DataError, match="cannot also be text"):
        read(tmp_path, text=["text", "Label"])


def test_a_copy_of_the_label_is_found_in_a_long_file_sorted_by_class(tmp_path):
    code = np.repeat([0, 1], [25_000, 5_000])
    nodes = pd.DataFrame({"id": range(30_000), "label": np.array(["a", "b"])[code], "code": code})
    with pytest.raises(DataError, match="`code` is the label by another name"):
        read(tmp_path, nodes.to_csv(), "source,target")


def test_minus_one_is_refused_where_it_may_mean_no_label(tmp_path):
    def nodes(labels):
        return pd.DataFrame({"id": range(40), "label": np.resize(labels, 40), "size": range(40)}).to_csv()

    with pytest.raises(DataError, match="row 5: the label -1 may be a class, or mean no label"):
        read(tmp_path, nodes([0, 1, 2, -1]), "source,target")
    signed = read(tmp_path, nodes([-1, 1]), "source,target")
    assert signed.class_names == ("-1", "1") and any("-1 is a class" in note for note in signed.notes)


def test_both_encodings_of_an_accent_name_one_class(tmp_path):
    data = read(tmp_path, NODES.replace("EU", "caf\u00e9", 1).replace("EU", "cafe\u0301"))
    assert data.class_names == ("NA", "caf\u00e9") and data.y.tolist() == [0, 1, 0, 1, -1]


@pytest.mark.parametrize("alike", ["eu", "EU.", "\uff25\uff35"])
def test_classes_that_look_alike_are_pointed_out(tmp_path, alike):
    data = read(tmp_path, NODES.replace("b,EU", f"b,{alike}"))
    assert f"'EU' and {alike!r} are two classes" in data.notes
