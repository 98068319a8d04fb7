"""Which configuration is exported."""

import numpy as np
import pytest

from study.errors import StudyError
from study.export.cell import export
from tests.study.helpers import command, train_here


def test_a_control_is_exported_only_when_it_is_named(tmp_path):
    variants = {
        "real": {"head.epochs": 1},
        "shuffled": {"align.targets": "shuffled"},
        "untrained": {"align.epochs": 0},
        "on text": {"method": "supervised", "data.features": "text"},
    }
    params = {"backbone": {"width": 16, "epochs": 40}, "align.epochs": 2, "purifier.width": 8}
    source = {"name": "c", "method": "proxy_purifier", "dataset": "demo", "seeds": 1, "params": params}
    results = train_here(source | {"ablation": variants}, tmp_path)
    assert results.summary.val_accuracy_mean.idxmin() == 0
    said = command("export", "c", "--results", ".", cwd=tmp_path)
    assert ": real, seed 0" in said and "2 controls" in said and "1 configuration that .safetensors cannot hold" in said
    assert "--only variant=shuffled" in said
    _, choice, _ = export(results, [("variant", "shuffled")], None, None)
    assert choice.row.params["align.targets"] == "shuffled" and "It is a control." in choice.explanation
    with pytest.raises(StudyError, match="cannot run without the encoder"):
        export(results, [("variant", "on text")], None, None)


def test_a_graph_file_gets_a_small_graph_although_the_whole_one_scores_higher(tmp_path):
    params = {"evaluate": {"width": 16, "epochs": 40}, "distill.nodes": 4}
    source = {"dataset": "demo", "seeds": 1, "params": params, "grid": {"method": ["whole", "random"]}}
    results = train_here(source, tmp_path)
    assert results.best["demo"].method == "whole"
    path, choice, _ = export(results, [], None, tmp_path / "small.npz")
    assert choice.row.method == "random" and np.load(path)["x"].shape[0] == 4
    with pytest.raises(StudyError, match=r"can be written as \.npz: choose \.safetensors"):
        export(results, [("method", "whole")], None, tmp_path / "small.npz")
