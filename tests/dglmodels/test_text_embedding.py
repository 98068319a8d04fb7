import json

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer, models
from transformers import AutoModel

from dglmodels import text_embedding
from dglmodels.errors import DataError
from dglmodels.text_embedding import Encoder, EncoderConfig, embed_to_file
from tests.encoders import WORDS, save_encoder, word_tokenizer
from tests.small import close

RNG = np.random.default_rng(0)
TEXTS = [" ".join(RNG.choice(WORDS[3:], RNG.integers(1, 60))) for _ in range(50)]


def embedded(texts, folder, **options):
    path = folder.parent / "out.npy"
    path.unlink(missing_ok=True)
    embed_to_file(texts, EncoderConfig(str(folder), **options), path)
    return torch.tensor(np.load(path))


@torch.no_grad()
def states(folder, text):
    """Of each token, from the bare model."""
    tokens = torch.tensor([[WORDS.index(word) for word in text.split()[:32]]])
    return AutoModel.from_pretrained(folder).eval()(tokens).last_hidden_state[0]


@pytest.mark.parametrize("decoder", [False, True])
def test_an_encoder_is_pooled_by_its_mean_and_gpt2_by_its_last_token(decoder, tmp_path):
    folder = tmp_path / "model"
    save_encoder(folder, decoder)
    each = [states(folder, text) for text in TEXTS[:12]]
    expected = torch.stack([tokens[-1] if decoder else tokens.mean(0) for tokens in each])
    close(embedded(TEXTS, folder, allow_bfloat16=False)[:12], expected)
    fast = embedded([*TEXTS, ""], folder)
    assert torch.cosine_similarity(fast[:12], expected).min() > 0.999 and fast.isfinite().all()


def test_a_models_own_pooling_is_kept_and_a_prefix_goes_before_every_text(tmp_path):
    plain = save_encoder(tmp_path / "plain")
    SentenceTransformer(modules=[models.Transformer(plain), models.Pooling(16, "cls")]).save(str(tmp_path / "own"))
    found = embedded(TEXTS[:5], tmp_path / "own", prefix="word7 ", allow_bfloat16=False)
    close(found, torch.stack([states(plain, f"word7 {text}")[0] for text in TEXTS[:5]]))


def test_static_embeddings_are_the_mean_of_their_words(tmp_path):
    table = torch.randn(len(WORDS), 8, generator=torch.Generator().manual_seed(0))
    SentenceTransformer(modules=[models.StaticEmbedding(word_tokenizer(), table)]).save(str(tmp_path / "static"))
    expected = [table[[WORDS.index(word) for word in text.split()]].mean(0) for text in TEXTS]
    close(embedded([*TEXTS, ""], tmp_path / "static"), torch.stack([*expected, torch.zeros(8)]))


def test_a_models_own_code_runs_only_when_it_is_trusted(tmp_path, monkeypatch):
    folder, mark = tmp_path / "model", tmp_path / "ran"
    save_encoder(folder)
    (folder / "own.py").write_text(
        f"from transformers import BertConfig, BertModel\nopen({str(mark)!r}, 'w').close()\n"
        "class OwnConfig(BertConfig):\n    model_type = 'own'\n"
        "class OwnModel(BertModel):\n    config_class = OwnConfig\n"
    )
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.OwnConfig", "AutoModel": "own.OwnModel"}}
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | own))
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    with pytest.raises(DataError, match=r"text\.trust_remote_code: true"):
        embedded(TEXTS, folder)
    assert not mark.exists()
    assert embedded(TEXTS, folder, trust_remote_code=True).shape == (50, 16) and mark.exists()


def test_an_interrupted_embedding_goes_on_from_its_last_shard(tmp_path, monkeypatch):
    folder, encode, sizes = EncoderConfig(save_encoder(tmp_path / "model")), Encoder.encode, []
    monkeypatch.setattr(text_embedding, "SHARD", 20)
    embed_to_file(TEXTS, folder, tmp_path / "whole.npy")

    def counted(self, texts, bar=None):
        sizes.extend([len(texts)] * (bar is not None))
        if len(sizes) == 2 and bar is not None:
            raise KeyboardInterrupt
        return encode(self, texts, bar)

    monkeypatch.setattr(Encoder, "encode", counted)
    with pytest.raises(KeyboardInterrupt):
        embed_to_file(TEXTS, folder, tmp_path / "resumed.npy")
    for _ in range(2):
        embed_to_file(TEXTS, folder, tmp_path / "resumed.npy")
    assert sizes == [20, 20, 20, 10]
    assert np.array_equal(np.load(tmp_path / "resumed.npy"), np.load(tmp_path / "whole.npy"))


def test_a_missing_encoder_is_a_clear_error(tmp_path):
    with pytest.raises(DataError, match=r"Cannot load the text encoder .*study fetch"):
        embed_to_file(TEXTS, EncoderConfig(str(tmp_path / "nothing")), tmp_path / "out.npy")
