"""Freeing space, and folders that cannot be written."""

import os
import shutil
import subprocess
import sys

import pytest

import study
from study.report.publish import publish
from study.scratch import abandoned_folders, scratch_folder
from study.store.space import bytes_of_study, remove, unused_files
from study.store.study_folder import StudyFolder
from tests.study.helpers import command, toy, train_here, write_study

SMALL = {"method": "supervised", "dataset": "demo", "seeds": 2, "params": {"backbone": {"width": 8, "epochs": 8}}}


def clean(results, old_revisions=False):
    with unused_files(results, old_revisions) as paths:
        return remove(paths, dry_run=False)


def test_only_what_no_kept_revision_needs_is_removed(tmp_path):
    results = tmp_path / "results"
    for name, xs in (("kept", [0.1, 0.2]), ("kept", [0.3]), ("gone", [0.3, 0.4])):
        publish(found := train_here(toy(name=name, grid={"toy.x": xs}), results))
    (results / "store/tasks/notes.json").write_text("mine")
    assert clean(results) == 0 and "MB" in command("list", cwd=tmp_path)
    shutil.rmtree(results / "gone")
    assert "Would free" in command("clean", "--unused", "--dry-run", cwd=tmp_path) and len([*found.store.keys()]) == 15
    command("clean", "--unused", cwd=tmp_path)
    assert len([*found.store.keys()]) == 12 and "gone" not in (results / "index.html").read_text()
    assert [study.load("kept", results, revision).count("ok") for revision in (1, 2)] == [6, 3]

    size = bytes_of_study(found.store, StudyFolder(results, "kept"))
    assert clean(results, old_revisions=True) == size - bytes_of_study(found.store, StudyFolder(results, "kept")) > 0
    assert len([*found.store.keys()]) == 6 and (results / "store/tasks/notes.json").exists()
    assert train_here(toy(name="kept", grid={"toy.x": [0.3]}), results).tally.computed == 0


@pytest.mark.parametrize("parcels", [None, 5])
def test_a_search_loses_no_rung_and_no_checkpoint(parcels, tmp_path, one_thread):
    source = SMALL | {"name": "search", "search": {"trials": 8, "space": ["backbone.lr"]}}
    store = train_here(source, tmp_path, parcels).store
    before = set(store.files())
    assert clean(tmp_path) == 0 and set(store.files()) == before
    assert any(path.suffix == ".checkpoint" for path in before) == bool(parcels)


def test_nothing_is_removed_beside_a_running_study_or_a_damaged_revision(tmp_path):
    train_here(toy(), tmp_path)
    with StudyFolder(tmp_path, "just begun").locked(), pytest.raises(study.StudyError, match="already running"):
        clean(tmp_path)
    (tmp_path / "toy/revisions/1.json").write_text("{")
    with pytest.raises(study.StudyError, match="revision 1 of toy is damaged"):
        clean(tmp_path)
    assert len(list(tmp_path.glob("store/tasks/*/*.json"))) == 6


def test_a_killed_runs_folder_is_told_from_a_live_one(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    code = "import os, sys; from study.scratch import scratch_folder\n"
    code += "with scratch_folder('ray-', sys.argv[1]) as folder: print(folder, flush=True); os._exit(9)"
    killed = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True).stdout.strip()
    (tmp_path / "ray-of-another-program").mkdir()
    with scratch_folder("ray-"):
        assert [str(folder) for folder in abandoned_folders() if folder.parent == tmp_path] == [killed]


def test_a_read_only_folder_gets_a_message_and_can_still_be_read(tmp_path):
    publish(train_here(toy(), tmp_path / "results"))
    as_a_user = ["setpriv", "--bounding-set", "-dac_override"] if os.geteuid() == 0 else []
    if as_a_user and not shutil.which("setpriv"):
        pytest.skip("root may write anywhere")

    def run(*arguments):
        words = [*as_a_user, sys.executable, "-m", "study", *arguments]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    subprocess.run(["chmod", "-R", "a-w", tmp_path / "results"], check=True)
    try:
        for name in ("report", "ui"):
            done = run(name, "toy")
            assert done.returncode == 2 and done.stderr.startswith("cannot write to results/")
            assert done.stderr.endswith("results/toy/report.html\n")
        assert "finished" in run("status", "toy").stdout
    finally:
        subprocess.run(["chmod", "-R", "u+w", tmp_path / "results"], check=True)


@pytest.mark.system
def test_status_names_a_full_disk(tmp_path):
    write_study(tmp_path / "s.yaml", SMALL | {"seeds": 6, "params": {"backbone": {"width": 512, "epochs": 1}}})
    (tmp_path / "results").mkdir()
    study_command = f"{sys.executable} -m study"
    script = f"mount -t tmpfs -o size=4m none results || exit 77; {study_command} run s.yaml; {study_command} status s"
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs a mount namespace for a small disk")
    done = subprocess.run(["unshare", "-rm", "sh", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "stopped: No space left on device" in done.stdout and "To resume: study run s.yaml" in done.stdout
    assert "Traceback" not in done.stderr
