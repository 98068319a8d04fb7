"""The named data sets: the real files where they are at hand, and small ones in each publisher's layout."""

import gzip
import hashlib
import io
import json
import pickle
import sys
import tarfile
import threading
import types
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from ogb.nodeproppred import Evaluator

from dglmodels.data.arrays import CSR_PARTS
from dglmodels.data.catalog import CATALOG
from dglmodels.data.download import RemoteFile
from dglmodels.data.loading import load
from dglmodels.data.sources.planetoid import unpickle
from dglmodels.data.splits import make_split
from dglmodels.errors import DataError
from dglmodels.training.labels import Labels
from tests.small import DATA

CLASSES = ["theory", "agents", "vision"]
TEXTS = [f"Title {node}. Abstract {node}" for node in range(DATA.nodes)]
IDS = {name: np.flatnonzero(DATA.roles == role) for role, name in enumerate(("train", "val", "test"), 1)}


@pytest.mark.parametrize(
    ("name", "counts", "split"),
    [
        ("cora", (2708, 5278, 7), None),
        ("planetoid/cora", (2708, 5278, 7), [140, 500, 1000]),
        ("planetoid/citeseer", (3327, 4552, 6), [120, 500, 1000]),
        ("planetoid/pubmed", (19717, 44324, 3), [60, 500, 1000]),
        ("squirrel", (5201, 198353, 5), [130, 130, 4941]),
        ("minesweeper", (10000, 39402, 2), [5000, 2500, 2500]),
        ("squirrel-filtered", (2223, 46998, 5), [1053, 718, 452]),
        ("chameleon-filtered", (890, 8854, 5), [409, 287, 194]),
        ("./tables/citeseer", (3186, 4225, 6), None),
        ("./tables/arxiv-2023", (33868, 303379, 39), [19461, 4682, 668]),
        ("./prepared/cora.npz", (2708, 5278, 7), [1624, 542, 542]),
        ("./prepared/citeseer.npz", (3327, 4552, 6), [120, 500, 1000]),
    ],
)
def test_real_graphs_have_their_published_counts(name, counts, split, real_data):
    data = load(real_data / name if name.startswith(".") else name)
    assert (data.nodes, data.edges.shape[1], len(data.class_names)) == counts
    assert split == (None if data.roles is None else np.bincount(np.atleast_2d(data.roles)[0])[1:].tolist())


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A folder that is served on loopback in place of the publishers."""
    folder, requests = tmp_path / "mirror", []
    folder.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(503) if "flaky" in self.path and len(requests) == 1 else super().do_GET()

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("STUDY_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("STUDY_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("STUDY_DATA", raising=False)
        monkeypatch.setattr("builtins.input", lambda *args: pytest.fail("a prompt"))
        yield types.SimpleNamespace(folder=folder, requests=requests)
        server.shutdown()


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def saved(save, *args, **kwargs):
    save(content := io.BytesIO(), *args, **kwargs)
    return content.getvalue()


def ogb_files(name):
    def table(values, header=False):
        return gzip.compress(pd.DataFrame(values).to_csv(index=False, header=header).encode())

    raw = {"edge": DATA.edges.T, "node-feat": DATA.x, "node-label": DATA.y, "node_year": DATA.y}
    raw |= {"num-node-list": [DATA.nodes], "num-edge-list": [DATA.edges.shape[1]]}
    files = {f"{name}/raw/{part}.csv.gz": table(values) for part, values in raw.items()}
    kind = "time" if name == "arxiv" else "sales_ranking"
    files |= {f"{name}/split/{kind}/{part.replace('val', 'valid')}.csv.gz": table(ids) for part, ids in IDS.items()}
    papers = {"node idx": range(DATA.nodes), "paper id": range(9000, 9000 + DATA.nodes)}
    files |= {f"{name}/RELEASE_v1.txt": "", f"{name}/mapping/nodeidx2paperid.csv.gz": table(papers, True)}
    if name == "arxiv":
        categories = {"label idx": range(3), "arxiv category": CLASSES}
        files["arxiv/mapping/labelidx2arxivcategeory.csv.gz"] = table(categories, True)
    rows = "".join(
        f"{9000 + node}\tTitle {node}\tAbstract {node}\n" for node in reversed(range(DATA.nodes + 5))
    ).encode()
    with tarfile.open(fileobj=(abstracts := io.BytesIO()), mode="w:gz") as tar:
        member = tarfile.TarInfo("titleabs.tsv")
        member.size = len(rows)
        tar.addfile(member, io.BytesIO(rows))
    return [zipped(files), abstracts.getvalue()]


def pyg_file(monkeypatch, masks, **more):
    classes = {}
    for name in (
        "torch_geometric",
        "torch_geometric.data",
        "torch_geometric.data.data",
        "torch_geometric.data.storage",
    ):
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
    for module, name in (("data", "Data"), ("data", "DataEdgeAttr"), ("storage", "GlobalStorage")):
        classes[name] = type(name, (), {"__module__": f"torch_geometric.data.{module}"})
        setattr(sys.modules[f"torch_geometric.data.{module}"], name, classes[name])
    data, store = classes["Data"](), classes["GlobalStorage"]()
    fields = {"x": DATA.x, "y": DATA.y, "edge_index": DATA.edges}
    store._mapping = {name: torch.tensor(value) for name, value in fields.items()} | {"raw_texts": TEXTS} | more
    store._mapping |= dict(masks(name, torch.tensor(DATA.roles == role)) for role, name in enumerate(IDS, 1))
    store._parent, data._store, data._edge_attr_cls = data, store, classes["DataEdgeAttr"]
    return [saved(lambda file: torch.save(data, file))]


def layout(name, monkeypatch):
    adjacency = saved(sp.save_npz, sp.coo_matrix((np.ones(DATA.edges.shape[1]), DATA.edges), (DATA.nodes,) * 2))
    if name.startswith("ogbn"):
        return ogb_files(name.removeprefix("ogbn-"))
    if CATALOG[name].files[0].path.startswith("heterophily"):
        masks = {f"{part}_masks": [DATA.roles == role] * 10 for role, part in enumerate(IDS, 1)}
        return [saved(np.savez, node_features=DATA.x, node_labels=DATA.y, edges=DATA.edges.T, **masks)]
    if "gnn_benchmark" in CATALOG[name].reader:
        matrices = {"adj": sp.load_npz(io.BytesIO(adjacency)).tocsr(), "attr": sp.csr_matrix(DATA.x)}
        arrays = {f"{key}_{part}": getattr(matrix, part) for key, matrix in matrices.items() for part in CSR_PARTS}
        return [zipped({"graph.npz": saved(np.savez, labels=DATA.y, **arrays)})]
    if name == "flickr":
        roles = json.dumps({key: ids.tolist() for key, ids in zip(("tr", "va", "te"), IDS.values())})
        files = {"adj_full.npz": adjacency, "feats.npy": saved(np.save, DATA.x), "role.json": roles}
        return [zipped(files | {"class_map.json": json.dumps(dict(enumerate(DATA.y.tolist())))})]
    if name == "reddit":
        arrays = saved(np.savez, feature=DATA.x, label=DATA.y, node_types=DATA.roles)
        return [zipped({"reddit_graph.npz": adjacency, "reddit_data.npz": arrays})]
    if name == "twitch-gamers":
        nodes = pd.DataFrame({"views": DATA.x.sum(1), "mature": DATA.y % 2, "numeric_id": range(DATA.nodes)})
        nodes = nodes.assign(
            life_time=9, created_at="2016-02-16", updated_at="2018-10-12", dead_account=0, language="EN", affiliate=1
        )
        edges = pd.DataFrame(DATA.edges.T, columns=["numeric_id_1", "numeric_id_2"])
        return [
            zipped(
                {
                    "large_twitch_edges.csv": edges.to_csv(index=False),
                    "large_twitch_features.csv": nodes[::-1].to_csv(index=False),
                }
            )
        ]
    forms = {
        "instagram": lambda name, mask: (f"{name}_mask", [mask, *[~mask] * 9]),
        "reddit-users": lambda name, mask: (f"{name}_masks", [mask] * 10),
    }
    return pyg_file(monkeypatch, forms.get(name, lambda name, mask: (f"{name}_mask", mask)), label_name=CLASSES)


def dense(x):
    return x.toarray() if sp.issparse(x) else x


def publish(mirror, name, contents):
    for file, content in zip(CATALOG[name].files, contents):
        (mirror.folder / file.path).parent.mkdir(exist_ok=True)
        (mirror.folder / file.path).write_bytes(content)


@pytest.mark.parametrize(
    "name", [name for name, source in CATALOG.items() if source.files and not source.files[0].sha256]
)
def test_a_publishers_layout_downloads_once_and_loads_twice(name, mirror, monkeypatch):
    publish(mirror, name, layout(name, monkeypatch))
    first, second = load(name), load(name)
    assert len(mirror.requests) == len(CATALOG[name].files)
    assert np.array_equal(dense(first.x), dense(second.x)) and first.edges.shape == DATA.edges.shape
    if name == "twitch-gamers":
        assert np.array_equal(first.y, DATA.y % 2) and first.x.shape[1] == 7
        assert np.bincount(first.roles).tolist() == [0, 60, 30, 30]
    elif name == "reddit":  # DGL reorders its nodes
        assert np.array_equal(np.bincount(first.y * 4 + first.roles), np.bincount(DATA.y * 4 + DATA.roles))
    else:
        assert np.array_equal(first.y, DATA.y) and np.array_equal(first.edges, DATA.edges)
        assert first.x is None if name in ("instagram", "reddit-users") else np.array_equal(dense(first.x), DATA.x)
        assert first.roles is None if "random" in CATALOG[name].split else (first.roles == DATA.roles).all()
    assert first.texts == (TEXTS if "with text" in CATALOG[name].about else None)
    if first.texts:  # prompts need the classes' names
        assert list(first.class_names) == CLASSES


def test_accuracy_is_ogbs_and_importing_ogb_asks_for_no_update():
    logits = torch.randn(1, DATA.nodes, 3, generator=torch.Generator().manual_seed(0))
    ours = Labels(DATA.y, [make_split("given", DATA.y, DATA.roles, 0)], True).score(logits)[0]["test_accuracy"]
    columns = {"y_true": DATA.y[IDS["test"], None], "y_pred": logits[0].argmax(1).numpy()[IDS["test"], None]}
    assert ours == Evaluator("ogbn-arxiv").eval(columns)["acc"]
    assert sys.modules["ogb.version"].check_outdated is None


def test_pickles_are_read_through_an_allow_list(mirror, monkeypatch, tmp_path):
    publish(mirror, "citeseer", pyg_file(monkeypatch, lambda name, mask: (name, mask), extra=partial(print, "ran")))
    with pytest.raises(DataError, match=r"refused.*GLOBAL"):
        load("citeseer")
    (tmp_path / "ind.cora.x").write_bytes(pickle.dumps(print))
    with pytest.raises(DataError, match=r"would call builtins\.print"):
        unpickle(tmp_path / "ind.cora.x")


def test_downloads_are_retried_and_checked_and_a_failure_says_what_to_do(mirror, monkeypatch):
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    (mirror.folder / "flaky").write_bytes(b"graph")
    (mirror.folder / "altered").write_bytes(b"other")
    checksum = hashlib.sha256(b"graph").hexdigest()
    assert RemoteFile("flaky", "unused", checksum).fetch().read_bytes() == b"graph" and len(mirror.requests) == 2
    with pytest.raises(DataError, match="checksum is wrong"):
        RemoteFile("altered", "unused", checksum).fetch()
    assert RemoteFile("altered", "unused").on_disk() is None
    with pytest.raises(
        DataError,
        match=r"Cannot download cora.tgz .* http://127.0.0.1:\d+/cora/cora.tgz and put it in .*downloads/cora",
    ):
        load("cora")


@pytest.mark.parametrize(
    ("name", "message"), [("corra", "Did you mean cora"), ("ogbn-proteins", "its nodes have no features")]
)
def test_an_unknown_name(name, message):
    with pytest.raises(DataError, match=message):
        load(name)
