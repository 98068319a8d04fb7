"""The shared parts and the rivals' equations, against plain forms."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from dglmodels.errors import DataError
from dglmodels.language.answers import Reading, answer_loss, answer_tokens
from dglmodels.language.models import LanguageModel
from dglmodels.language.pooling import mean_states
from dglmodels.language.prompts import as_tensors, as_texts
from dglmodels.language.subgraphs import Subgraphs
from dglmodels.methods.graphadapter.model import next_token_losses
from dglmodels.methods.lingugkd.model import contrastive_loss
from dglmodels.methods.ofa.model import PromptGraphs, RelationalLayer
from dglmodels.methods.patton.model import GraphFormer
from dglmodels.methods.tape.rankings import read_rankings
from dglmodels.spec.params import ModelSource
from tests.encoders import save_language_models
from tests.small import CPU, close, problem

PROMPTS = ["word1 word2 word3 word4 word5", "word7", "word9 word1 word30"]
NAMES = ["ant", "small bee", "large cat animal"]


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folders = save_language_models(tmp_path_factory.mktemp("models"))
    return lambda name, role=None: LanguageModel(ModelSource(folders[name]), role or name, CPU, torch.float32)


def plain_log_probabilities(model, prompt, answer):
    if model.is_encoder_decoder:
        logits = model.network(input_ids=torch.tensor([prompt]), labels=torch.tensor([answer])).logits[0]
    else:
        logits = model.network(input_ids=torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
    return logits.log_softmax(1)[range(len(answer)), answer]


@pytest.mark.parametrize("kind", ["decoder", "generator"])
def test_one_reading_ranks_and_writes_as_separate_passes_do(kind, load):
    model = load(kind, "generator")
    prompts, names = model.tokens(PROMPTS), answer_tokens(model, NAMES)
    reading = Reading(model, prompts)
    expected = [[plain_log_probabilities(model, prompt, name).mean() for name in names] for prompt in prompts]
    close(reading.rank(NAMES), expected, 1e-4)
    for prompt, name, written in zip(prompts, NAMES, reading.explain(NAMES, 6)):
        (opening,) = answer_tokens(model, [f"{name}. The reason is that"])
        if model.is_encoder_decoder:
            inputs = {"input_ids": torch.tensor([prompt]), "decoder_input_ids": torch.tensor([[0, *opening]])}
        else:
            inputs = {"input_ids": torch.tensor([prompt + opening])}
        tokens = model.network.generate(**inputs, max_new_tokens=6, do_sample=False)[0]
        answer = tokens if model.is_encoder_decoder else tokens[len(prompt) :]
        assert written == model.tokenizer.decode(answer, skip_special_tokens=True)
    close(reading.rank(NAMES), expected, 1e-4)


def test_the_loss_covers_the_answers_alone_and_a_prefix_acts_as_tokens(load):
    model = load("decoder")
    prompts, answers, before = model.tokens(PROMPTS), answer_tokens(model, NAMES), [5, 6]
    plain = [plain_log_probabilities(model, before + prompt, answer) for prompt, answer in zip(prompts, answers)]
    prefix = model.network.get_input_embeddings()(torch.tensor([before] * 3))
    close(answer_loss(model, prompts, answers, prefix), -torch.cat(plain).mean(), 1e-4)
    close(Reading(model, prompts, prefix).rank(NAMES).diagonal(), [each.mean() for each in plain], 1e-4)


@pytest.mark.parametrize("kind", ["encoder", "decoder", "generator"])
def test_pooling_ignores_padding_and_spans_the_layers(kind, load):
    model = load(kind, "encoder")
    rows = model.tokens(PROMPTS)
    for row, pooled in zip(rows, mean_states(model, rows, levels=2)):
        layers = model.network(input_ids=torch.tensor([row]), output_hidden_states=True).hidden_states
        close(pooled, torch.cat([layers[0].mean(1), layers[-1].mean(1)]), 1e-4)


def test_a_prompt_beyond_the_models_limit_is_named(load):
    model = load("decoder")
    assert model.shortened("word1  word2, word3", 2) == "word1  word2"
    with pytest.raises(DataError, match=r"a prompt has 300 tokens, and .* takes 256"):
        Reading(model, model.tokens(["word1 " * 300]))


def test_texts_survive_as_tensors():
    texts = ["", "naïve 図", "a\nb"]
    assert as_texts(as_tensors(texts)) == texts


def test_subgraphs_side_by_side_are_the_induced_ones():
    adjacency, rng = problem().graph.adjacency, np.random.default_rng(0)
    node_sets = [rng.permutation(120)[:size] for size in (60, 1, 80)]
    expected = torch.block_diag(*(torch.tensor(adjacency[nodes][:, nodes].toarray()) for nodes in node_sets))
    assert expected.any() and np.array_equal(Subgraphs.induced(adjacency, node_sets).adjacency.toarray(), expected)


def test_ofas_layer_equals_its_formula_on_the_prompt_graph():
    torch.manual_seed(0)
    adjacency = problem().graph.adjacency
    target = int(np.diff(adjacency.indptr).argmax())
    subgraph = Subgraphs.induced(adjacency, [np.r_[target, adjacency[[target]].indices]])
    task = len(subgraph.nodes)
    own, classes = list(zip(*subgraph.adjacency.nonzero())), [task + 1, task + 2]
    edges = [own, [(0, task)], [(task, 0)], [(task, c) for c in classes], [(c, task) for c in classes]]
    layer, h, e = RelationalLayer(4), torch.randn(task + 3, 4), torch.randn(5, 4)
    expected = layer.own(h)
    for kind, node in np.ndindex(5, len(h)):
        if sources := [source for source, end in edges[kind] if end == node]:
            expected[node] += layer.by_type[kind]((h[sources] + e[kind]).relu().mean(0))
    close(layer(h, e, PromptGraphs.of(subgraph, torch.zeros(120, 4), 2).relations), expected)


def test_graphadapters_loss_with_every_column_is_the_smoothed_cross_entropy():
    torch.manual_seed(0)
    logits, own, tokens = torch.randn(4, 9), torch.randn(4, 9).log_softmax(1), torch.tensor([0, 3, 3, 8])
    columns = torch.cat([tokens[:, None], torch.arange(9).expand(4, -1)], 1)
    expected = F.cross_entropy(((logits.softmax(1) + own.exp()) / 2).log(), tokens, label_smoothing=0.1)
    close(next_token_losses(logits, columns, own.gather(1, columns)).mean(), expected)


def test_lingugkds_negatives_are_of_other_classes():
    same = torch.ones(3, 2)
    close(contrastive_loss(same, same, torch.tensor([0, 0, 1])), (2 * np.log(2) + np.log(3)) / 3)


def test_pattons_hooks_equal_a_leading_slot_written_out(load):
    torch.manual_seed(0)
    model = load("encoder", "masked")
    former, bert, rows = GraphFormer(model).eval(), model.network.bert, model.tokens(PROMPTS)
    groups, expected = [rows, rows[1:2], rows[::-1][:2]], []
    for group in groups:
        states = [bert.encoder.layer[0](bert.embeddings(torch.tensor([row]))) for row in group]
        firsts = torch.stack([h[:, 0] for h in states], 1)
        slot = former.attention(firsts[:, :1], firsts, firsts)[0]
        expected.append(bert.encoder.layer[1](torch.cat([slot, states[0]], 1))[0, 1:])
    close(former(groups), torch.stack([h[0] for h in expected]), 1e-4)
    _, logits = former.with_masked_tokens(groups, (torch.tensor([0, 2]), torch.tensor([4, 1])))
    close(logits, model.network.cls(torch.stack([expected[0][4], expected[2][1]])), 1e-4)


@pytest.mark.parametrize(
    "content", [b"2,0\n\n1\n", b'\xef\xbb\xbf"2";"0"\r\n;\r\n1;\r\n\r\n', b"2\t0\n \n1", b"2,0.0\n,\n1,\n"]
)
def test_rankings_as_they_are_saved(content):
    assert read_rankings(content, 3, 3).tolist() == [[3, 1, 0, 0, 0], [0] * 5, [2, 0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"first\n0\n1\n", "has 3 rows.*no header"),
        (b"0\n3\n", "row 2 has '3', and the classes are 0 to 2"),
        (b"\xff\xfe0\x00", "not UTF-8"),
    ],
)
def test_bad_rankings_are_named(content, message):
    with pytest.raises(DataError, match=message):
        read_rankings(content, 2, 3)
