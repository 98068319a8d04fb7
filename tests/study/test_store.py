import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import study
from study import StudyError
from study.report.publish import publish
from study.store.maintenance import merge
from tests.study.helpers import command, scores, toy, train_here

GRID = toy(grid={"toy.x": [0.1, 0.3]})
FIXTURE = Path(__file__).parent / "store_v1"


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[content.index(b"accuracy") + 14 if path.suffix == ".json" else -1] ^= 1
    path.write_bytes(content)


def truncate(path):
    path.write_bytes(path.read_bytes()[:40])


@pytest.mark.parametrize("damage", [flip_a_bit, truncate, Path.unlink])
@pytest.mark.parametrize(("stage", "suffix"), [("score", ".json"), ("prepare", ".safetensors")])
def test_a_damaged_file_is_noticed_and_recomputed(damage, stage, suffix, tmp_path):
    first = train_here(GRID, tmp_path)
    damage(next(tmp_path.rglob(first.manifest.rows[0].cells[0][stage] + suffix)))
    assert study.load("toy", tmp_path).count("pending") > 0
    second = train_here(GRID, tmp_path)
    assert second.tally.tasks == {stage: 1}
    pd.testing.assert_frame_equal(scores(second.cells), scores(first.cells))


def test_damage_that_keeps_the_files_size_and_time_never_reaches_a_later_stage(tmp_path):
    path = next(tmp_path.rglob(train_here(GRID, tmp_path).manifest.rows[0].cells[0]["prepare"] + ".safetensors"))
    before = path.stat()
    flip_a_bit(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    wider = toy(grid={"toy.x": [0.1, 0.3, 0.5]})
    results = train_here(wider, tmp_path)
    assert results.tally.tasks == {"prepare": 1, "score": 3}
    pd.testing.assert_frame_equal(scores(results.cells), scores(train_here(wider, tmp_path / "clean").cells))


def test_editing_a_study_starts_a_revision_and_keeps_the_earlier_one(tmp_path):
    first = train_here(GRID, tmp_path)
    assert train_here(GRID, tmp_path).manifest.revision == 1
    second = train_here(toy(grid={"toy.x": [0.3, 0.7]}), tmp_path)
    assert (second.manifest.revision, set(second.cells["toy.x"])) == (2, {0.3, 0.7})
    pd.testing.assert_frame_equal(study.load("toy", tmp_path, revision=1).cells, first.cells)


def test_reordering_the_axes_starts_a_revision(tmp_path):
    train_here(toy(grid={"toy.x": [0.1, 0.3], "toy.n": [1, 2, 3]}), tmp_path)
    swapped = train_here(toy(grid={"toy.n": [1, 2, 3], "toy.x": [0.1, 0.3]}), tmp_path)
    assert (swapped.manifest.revision, swapped.tally.computed, len(swapped.cells)) == (2, 0, 18)


def test_merging_says_when_slices_are_missing_and_keeps_the_newer_version(tmp_path):
    train_here(toy(), tmp_path / "older")
    for name, only in {"a": ("seed", [0, 1]), "b": ("toy.x", 0.1), "c": ("toy.x", 0.3)}.items():
        assert train_here(GRID, tmp_path / name, only=[only]).manifest.is_slice
    notes = []
    for parts, is_slice in ((["a", "b"], True), (["c", "older"], False)):
        merge(tmp_path / "all", [tmp_path / part for part in parts], notes.append)
        assert study.load("toy", tmp_path / "all").manifest.is_slice == is_slice
    assert len(study.load("toy", tmp_path / "all").cells) == 6 and "older, different version" in notes[0]


def test_editing_a_methods_file_retrains_and_plan_says_why(tmp_path):
    file = Path(shutil.copy(Path(__file__).with_name("toy.py"), tmp_path))
    source = GRID | {"method": f"{file}:METHOD"}
    first = train_here(source, tmp_path)
    file.write_text(file.read_text() + "# a comment\n")
    assert study.plan(source, results=tmp_path).stored == 6
    file.write_text(file.read_text().replace("value = 0.9", "value = 0.8"))
    plan = study.plan(source, results=tmp_path)
    assert plan.stored == 0 and any("stage score has changed" in note for note in plan.notes)
    second = train_here(source, tmp_path)
    assert (first.cells.val_accuracy - second.cells.val_accuracy).tolist() == pytest.approx([0.1] * 6)
    assert second.manifest.revision == 2


def test_a_version_1_store_opens_whole(tmp_path):
    shutil.copytree(FIXTURE, tmp_path / "results")
    results = study.load("kept", tmp_path / "results")
    expected = pd.read_csv(FIXTURE / "kept" / "cells.csv")
    assert results.cells.status.tolist() == expected.status.tolist() and "failed" in expected.status.tolist()
    assert results.cells.test_accuracy.tolist() == pytest.approx(expected.test_accuracy.tolist(), nan_ok=True)
    assert all(results.store.tensors(key) for key in results.store.keys())  # noqa: SIM118
    publish(results)
    assert (results.folder / "report.html").stat().st_size > 10_000


@pytest.mark.parametrize("file", ["store/format.json", "kept/revisions/1.json"])
def test_a_newer_format_is_refused(file, tmp_path):
    path = shutil.copytree(FIXTURE, tmp_path / "results") / file
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    with pytest.raises(StudyError, match="format version 2; this release reads up to 1"):
        study.load("kept", tmp_path / "results")


def test_clean_removes_only_what_it_wrote_and_can_make_again(tmp_path, monkeypatch):
    monkeypatch.setenv("STUDY_CACHE", str(tmp_path / "cache"))
    train_here(GRID, tmp_path / "results")
    (tmp_path / "cache/embeddings").mkdir()
    for name in ("cache/prepared/mine.npy", "cache/embeddings/mine.npy", "results/store/notes.study-partial"):
        (tmp_path / name).touch()
    (leftover := tmp_path / "results/store" / f"{'a' * 32}.study-partial").touch()
    before = {path for path in tmp_path.rglob("*") if path.is_file()}
    for path in tmp_path.rglob("*.study-partial"):
        os.utime(path, (0, 0))
    command("clean", "--embeddings", "--downloads", cwd=tmp_path)
    removed = {path for path in before if not path.exists()}
    assert leftover in removed and len(removed) > 2
    assert all(path.parent.parent.name == "prepared" for path in removed - {leftover})


def test_one_slices_fault_outlasts_the_next_slice(tmp_path):
    source = toy(seeds=2, params={"toy.fail_at": 0.0, "toy.fault": "memory", "toy.log": str(tmp_path / "log")})
    (tmp_path / "faulty").touch()
    train_here(source, tmp_path, only=[("seed", 0)])
    (row,) = train_here(source, tmp_path, only=[("seed", 1)]).rows
    assert [cell.status for cell in row.cell_results] == ["failed", "ok"] and row.estimate("val_accuracy") is None
    (tmp_path / "faulty").unlink()
    assert not train_here(source, tmp_path).manifest.faults


def test_an_edited_encoder_folder_starts_a_revision(tmp_path):
    (tmp_path / "encoder").mkdir()
    nodes = pd.DataFrame({"id": range(40), "label": list("ab") * 20, "text": ["graph nets", "deep nets"] * 20})
    nodes.to_csv(tmp_path / "nodes.csv")
    (tmp_path / "edges.csv").write_text("source,target\n0,1")
    source = {
        "method": "proxy_purifier",
        "dataset": str(tmp_path),
        "params": {"text.encoder": str(tmp_path / "encoder")},
    }
    for revision in (1, 2):
        (tmp_path / "encoder/weights").write_text(str(revision))
        planned = train_here(source, tmp_path / "results", parcels=0, only=[("seed", revision)])
        assert (planned.manifest.revision, planned.count("pending")) == (revision, 1)
