"""What the eight methods with a language model keep to, on tiny random models."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load

import study
from dglmodels.data.demo import generate
from study.design.blueprint import Blueprint
from study.errors import StudyError
from study.options import WorkerOptions
from study.parcel import Parcel
from study.report.figures.drawing import draw_all
from study.report.tables import study_tables
from study.spec.study import load_study
from study.store.records import PREDICTIONS, cell_metrics
from study.worker.execute import Executor
from tests.small import DATA, close
from tests.study.cases import run, save_graph
from tests.study.helpers import train_here
from tests.study.language_cases import NAMES, RIVALS, rival_params, save_text_graph, texts_of

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(scope="module")
def texts(tmp_path_factory):
    return save_text_graph(tmp_path_factory.mktemp("texts") / "graph.npz")


@pytest.fixture
def cells(language_models, texts):
    def make(method, dataset=texts, seeds=1, precision="float32", **more):
        params = rival_params(method, language_models) | more
        source = {"method": method, "dataset": dataset, "seeds": seeds, "params": params}
        return Blueprint(load_study(source), precision).design_cells()

    return make


def tensors_by_stage(records):
    return {record.stage: load(bytes(record.tensors)) for record in records.values()}


def predictions(records):
    return next(tensors[PREDICTIONS] for tensors in tensors_by_stage(records).values() if PREDICTIONS in tensors)


@pytest.mark.parametrize("method", RIVALS)
def test_scrambled_test_labels_change_nothing_but_test_scores(method, cells, tmp_path):
    scrambled = np.where(DATA.roles == 3, np.random.default_rng(0).integers(2, size=len(DATA.y)), DATA.y)
    real, other = run(cells(method)), run(cells(method, save_text_graph(tmp_path / "other.npz", scrambled)))
    for before, after in zip(real.values(), other.values(), strict=True):
        assert before.curves == after.curves and bytes(before.tensors) == bytes(after.tensors)
        assert all(after.metrics[name] == value for name, value in before.metrics.items() if "test" not in name)
    assert before.test_counts != after.test_counts


@pytest.mark.parametrize("method", RIVALS)
def test_a_new_node_gets_the_outputs_that_were_scored(method, cells):
    records = run(cells(method, **{"analysis.new_node": True}))
    found = tensors_by_stage(records)
    timed, revised = found["new_node"], found.get("consult", {}).get("right", torch.zeros(0))
    is_compared = ~torch.isin(timed["nodes"], revised)  # LOGIN has rewritten some training nodes' texts
    expected = predictions(records)[timed["nodes"]]
    close(timed["outputs"][is_compared], expected[is_compared], 0.05 if len(revised) else 1e-3)
    assert cell_metrics(list(records.values()))["new_node_ms"] > 0


@pytest.mark.parametrize("method", RIVALS)
def test_inductive_training_reads_no_test_nodes_text(method, cells, tmp_path):
    changed = [text if role != 3 else "word1 word2" for text, role in zip(texts_of(DATA), DATA.roles)]
    more = {"data.setting": "inductive"} | ({"backbone.norm": "layer"} if method == "tape" else {})
    other = save_text_graph(tmp_path / "other.npz", texts=changed)
    first, second = predictions(run(cells(method, **more))), predictions(run(cells(method, other, **more)))
    close(first[DATA.roles == 2], second[DATA.roles == 2], 2e-3)


@pytest.mark.parametrize("method", RIVALS)
def test_bfloat16_runs_and_starts_near_float32(method, cells, monkeypatch):
    monkeypatch.setattr("study.worker.pack.has_bfloat16", lambda device: True)
    fast, exact = (
        run(cells(method, precision="fast", **{"analysis.new_node": True}), precision="fast"),
        run(cells(method)),
    )
    first_losses = [
        next(each.curves["loss"].y[0] for each in both.values() if "loss" in each.curves) for both in (fast, exact)
    ]
    assert first_losses[0] == pytest.approx(first_losses[1], rel=0.15)


@pytest.mark.parametrize("method", RIVALS)
def test_shards_give_what_one_task_does(method, cells, monkeypatch):
    whole = predictions(run(cells(method)))
    monkeypatch.setattr("study.design.tasks._NODES_IN_A_SHARD", 50)
    (cell,) = cells(method)
    assert sum(task.shard is not None for task in cell.tasks) in ((0,) if method == "lingugkd" else (3, 9))
    close(predictions(run([cell])), whole, 0.02)


@pytest.mark.parametrize(
    ("method", "stage"),
    [
        ("tape", "tune_text"),
        ("engine", "side_network"),
        ("lingugkd", "teacher"),
        ("graphgpt", "projector"),
        ("patton", "pretrain"),
    ],
)
def test_tuning_resumes_with_the_same_bits(method, stage, cells, monkeypatch):
    monkeypatch.setenv("STUDY_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr("dglmodels.language.tuning._STEPS_BETWEEN_CHECKPOINTS", 1)
    (cell,) = cells(method)
    whole, task, states = run([cell]), next(task for task in cell.tasks if task.stage == stage), []
    parcel = Parcel([task], {key: record.tensors for key, record in whole.items()})
    executor = Executor(WorkerOptions(device="cpu", precision="float32"), cell.dataset.arrays)
    executor.train(parcel, lambda key, state: states.append(state))
    total = len(states)
    (resumed,) = executor.train(
        replace(parcel, checkpoints={task.key: states[0]}), lambda key, state: states.append(state)
    )
    assert total > 1 and len(states) == 2 * total - 1
    assert bytes(resumed.tensors) == bytes(whole[task.key].tensors)


def test_only_what_reads_labels_is_repeated_for_each_split_and_methods_share_stages(cells):
    keys = {method: [cell.keys for cell in cells(method, seeds=2, **{"data.split": "random"})] for method in RIVALS}
    shared = {
        method: {stage for stage in first if first[stage] == second[stage]} for method, (first, second) in keys.items()
    }
    assert shared == {
        "engine": {"pool"},
        "tape": {"answers"},
        "ofa": {"pool"},
        "graphadapter": {"states", "pretrain"},
        "lingugkd": set(),
        "login": set(),
        "graphgpt": {"grounding", "matching"},
        "patton": {"pretrain"},
    }
    assert keys["engine"][0]["pool"] == keys["ofa"][0]["pool"]
    assert keys["tape"][0]["read_text"] == keys["login"][0]["read_text"]


def test_a_model_and_a_file_count_by_their_content(cells, language_models, tmp_path):
    copy, rankings = shutil.copytree(language_models["generator"], tmp_path / "copy"), tmp_path / "rankings.csv"

    def key(**more):
        return cells("tape", **{"generator.model": str(copy)} | more)[0].keys["answers"]

    assert (first := key()) == cells("tape")[0].keys["answers"]
    (copy / "config.json").write_text((copy / "config.json").read_text() + " ")
    assert key() != first
    found = set()
    for content in ("0\n", "1\n"):
        rankings.write_text(content * 120)
        found.add(key(**{"tape.rankings": str(rankings)}))
    assert len(found) == 2


def test_tape_takes_rankings_from_a_file_and_explains_their_first_class(cells, tmp_path):
    from dglmodels.language.prompts import as_texts

    (tmp_path / "rankings.csv").write_text("".join(f"{label},{(label + 1) % 3}\n" for label in DATA.y))
    records = run(cells("tape", **{"tape.rankings": str(tmp_path / "rankings.csv"), "backbone.epochs": 60}))
    answers = tensors_by_stage(records)["answers"]
    assert answers["rankings"].tolist() == [[label + 1, (label + 1) % 3 + 1, 0, 0, 0] for label in DATA.y]
    assert all(text.startswith(NAMES[label]) for text, label in zip(as_texts(answers), DATA.y, strict=True))
    assert cell_metrics(list(records.values()))["test_accuracy"] > 0.55


def test_login_asks_only_about_training_nodes_and_shows_no_other_label(cells, monkeypatch):
    from dglmodels.methods.login import stages

    seen, prompt = [], stages.prompt
    monkeypatch.setattr(stages, "prompt", lambda *given: (seen.append(given[2:4]), prompt(*given))[1])
    run(cells("login"))
    train = set(np.flatnonzero(DATA.roles == 1))
    assert len(seen) == len(train) / 2 and all(node in train and set(known) == train for node, known in seen)


@pytest.mark.parametrize(
    ("method", "more", "message"),
    [
        (
            "ofa",
            {"prompt.classes": None},
            "needs the classes in words. Set prompt.classes to a list of 3 names, for 0, 1, 2",
        ),
        ("ofa", {"prompt.classes": ["a", "b"]}, "must be a list of 3 names"),
        ("engine", {"encoder.model": "lab/unknown"}, "encoder.model = lab/unknown: it is no folder.*study fetch"),
        ("tape", {"tape.rankings": "nowhere.csv"}, "tape.rankings = nowhere.csv: there is no file"),
        ("patton", {"data.direction": "in"}, "takes an undirected graph"),
    ],
)
def test_an_impossible_study_is_refused_before_training(method, more, message, cells):
    with pytest.raises(StudyError, match=message):
        cells(method, **more)


def test_data_without_text_and_a_missing_extra_are_refused(cells, tmp_path, monkeypatch):
    with pytest.raises(StudyError, match="engine reads the nodes' text, and the data has no `text` column"):
        cells("engine", save_graph(tmp_path / "embedded.npz"))
    monkeypatch.setattr("dglmodels.methods.lingugkd.spec.find_spec", lambda name: None)
    with pytest.raises(StudyError, match=r'pip install ".\[lora\]"'):
        cells("lingugkd")


@pytest.mark.parametrize(
    ("method", "role", "wrong", "message"),
    [
        ("graphadapter", "decoder", "encoder", "writes no text"),
        ("patton", "encoder", "decoder", "masked language model"),
    ],
)
def test_a_model_of_the_wrong_kind_is_named(method, role, wrong, message, cells, language_models):
    with pytest.raises(AssertionError, match=f"cannot load `{language_models[wrong]}`.*{message}"):
        run(cells(method, **{f"{role}.model": language_models[wrong]}))


def test_a_report_shows_each_scores_model_and_the_trade_off(language_models, tmp_path):
    graph = save_text_graph(tmp_path / "graph.npz", data=generate(nodes=600, classes=3, words=40))
    variants = {
        "GCN": {"method": "supervised", "backbone.epochs": 3},
        "ENGINE": {"method": "engine"} | rival_params("engine", language_models) | {"engine.epochs": 1},
    }
    source = {"dataset": graph, "seeds": 1, "params": {"analysis.new_node": True}, "ablation": variants}
    results = train_here(source | {"report": {"rows": "variant", "columns": "dataset"}}, tmp_path)
    for table in study_tables(results)[:2]:
        assert [line[table.header.index("Language model")] for line in table.body] == ["–", "encoder"]
    assert results.summary.language_model.tolist() == ["", "encoder"] and results.tally.tasks["pool"] == 2
    assert "trade-off" in [picture.name for picture in draw_all(results)]
    nodes = study.predictions("study", results=tmp_path, only={"variant": "ENGINE"}).query("split == 'test'")
    assert (nodes.label == nodes.predicted).mean() == pytest.approx(results.cells.test_accuracy.iloc[1])
