"""What release 0.2.0 stored and exported, for the two study files in the folder beside this one."""

import io
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import study
from study.export.cell import export
from study.export.predict import predictions_csv
from study.report.publish import publish

RELEASED = Path(__file__).with_name("release_0_2_0")
PREDICTIONS = pd.read_csv(RELEASED / "predictions.csv")


@pytest.fixture
def results(tmp_path):
    return shutil.copytree(RELEASED / "results", tmp_path / "results")


def assert_predicts_as_released(model, variant):
    expected = PREDICTIONS[PREDICTIONS.variant == variant]
    found = pd.read_csv(io.StringIO(predictions_csv(model, "demo", {}, None))).head(len(expected))
    assert found.label.tolist() == expected.label.tolist()
    assert found.probability.tolist() == pytest.approx(expected.probability.tolist(), abs=2e-4)


@pytest.mark.parametrize("name", ["models", "search"])
def test_a_study_opens_and_reports_the_same_numbers(name, results):
    for file in ("cells.csv", "summary.csv", "tables/results.md"):
        (results / name / file).unlink()
    publish(study.load(name, results))
    for file in ("cells.csv", "summary.csv"):
        expected, found = (pd.read_csv(folder / name / file) for folder in (RELEASED / "results", results))
        pd.testing.assert_frame_equal(found[expected.columns], expected)
    expected, found = ((folder / name / "tables/results.md").read_text() for folder in (RELEASED / "results", results))
    assert re.sub(r"; about \d+ would do", "", found) == expected


@pytest.mark.parametrize("variant", PREDICTIONS.variant.unique())
def test_a_stored_model_is_exported_and_predicts_the_same(variant, results):
    model, _, _ = export(study.load("models", results), [("variant", variant)], None, results / "m.safetensors")
    assert_predicts_as_released(model, variant)


@pytest.mark.parametrize("variant", ["gat", "cobformer", "frozen", "gdem"])
def test_an_exported_model_predicts_the_same(variant):
    assert_predicts_as_released(RELEASED / f"exports/{variant}.safetensors", variant)


@pytest.mark.parametrize("variant", ["gat", "frozen", "gdem"])
def test_stored_results_give_the_same_predictions(variant, results):
    expected = PREDICTIONS[PREDICTIONS.variant == variant]
    found = study.predictions("models", results=results, only={"variant": variant}).head(len(expected))
    assert found.predicted.astype(str).tolist() == expected.label.astype(str).tolist()


def test_a_stored_graph_is_exported_the_same(results):
    graph, _, _ = export(study.load("models", results), [("variant", "gdem")], None, results / "graph.npz")
    found, expected = np.load(graph), np.load(RELEASED / "exports/gdem.npz")
    assert found.keys() - expected.keys() == {"features"}
    assert all(np.array_equal(found[name], expected[name]) for name in expected)


def test_a_model_of_tables_with_weights_and_categories_reads_them_as_it_was_trained(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED / "tables", tmp_path / "tables"))
    model, _, _ = export(study.load("shop"), [], None, tmp_path / "model.safetensors")
    found = pd.read_csv(io.StringIO(predictions_csv(model, "shop", {}, None)))
    pd.testing.assert_frame_equal(found, pd.read_csv("predictions.csv"), atol=2e-4)
