"""A study that cannot fit in memory."""

import re

import pytest

import study
from study.engine import memory
from study.spec.yaml_file import dump
from tests.study.helpers import command

WIDE = {"method": "supervised", "dataset": "demo", "seeds": 1, "params": {"backbone.width": 1 << 17}}


def problem_of(source, results, **options):
    notes = study.plan(source, results=results, device="cpu", **options).notes
    return next((note for note in notes if "this machine gives" in note), None)


@pytest.fixture
def two_gigabytes(monkeypatch):
    monkeypatch.setattr(memory, "allotted_memory", lambda: 2 << 30)


@pytest.mark.usefixtures("two_gigabytes")
class TestPlan:
    def test_the_settings_that_it_names_fit(self, tmp_path):
        problem = problem_of(WIDE, tmp_path)
        settings = {name: int(value) for name, value in re.findall(r"--set (\S+)=(\d+)", problem)}
        assert "the stage backbone on demo" in problem and "backbone.width" in settings
        assert problem_of(WIDE, tmp_path, set=settings) is None

    def test_one_point_of_a_grid_is_enough(self, tmp_path):
        source = WIDE | {"params": {}, "grid": {"backbone.width": [16, 1 << 17]}}
        assert problem_of(source, tmp_path)
        assert problem_of(source, tmp_path, only={"backbone.width": 16}) is None

    def test_a_search_whose_base_fits_may_start(self, tmp_path):
        source = WIDE | {"params": {}, "search": {"trials": 4, "space": {"backbone.width": [16, 1 << 17]}}}
        assert problem_of(source, tmp_path) is None


def test_it_says_when_nothing_helps(monkeypatch, tmp_path):
    monkeypatch.setattr(memory, "allotted_memory", lambda: 1 << 20)
    assert "No smaller setting makes it fit" in problem_of(WIDE, tmp_path)


def test_the_run_is_refused_before_it_starts(tmp_path):
    (tmp_path / "wide.yaml").write_text(dump(WIDE | {"params": {"backbone.width": 1 << 22}}))
    output = command("run", "wide.yaml", "--device", "cpu", cwd=tmp_path, status=2)
    assert "It would fit with --set backbone.width=" in output and "--no-memory-check" in output
    assert not list(tmp_path.glob("results/wide/revisions/*.json"))
