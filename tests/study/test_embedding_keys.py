"""All that decides an embedding is in its key."""

import numpy as np
import pytest

from dglmodels.errors import DataError
from study import fingerprint
from study.data.embeddings import Embedding, TextSettings
from tests.encoders import WORDS, save_encoder
from tests.small import close


def key(folder, encoder, **settings):
    return Embedding("texts", TextSettings(str(encoder), **settings), folder).key


def test_the_settings_the_code_and_a_linked_subfolder(tmp_path, monkeypatch):
    for folder in ("encoder", "pooling"):
        (tmp_path / folder).mkdir()
    (tmp_path / "encoder/1_Pooling").symlink_to(tmp_path / "pooling")
    (tmp_path / "pooling/back").symlink_to(tmp_path / "encoder")
    (tmp_path / "pooling/config.json").write_text("mean")
    keys = [key(tmp_path, "encoder", **settings) for settings in ({}, {"prefix": "query: "}, {"precision": "float32"})]
    assert key(tmp_path, tmp_path / "encoder") == keys[0]
    (tmp_path / "pooling/config.json").write_text("cls")
    keys.append(key(tmp_path, "encoder"))
    monkeypatch.setattr(fingerprint, "of_modules", lambda module: f"another {module}")
    assert len({*keys, key(tmp_path, "encoder")}) == 5


def test_a_published_model_counts_by_its_commit_also_on_a_node_without_it(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    reference = tmp_path / "models--sentence-transformers--tiny/refs/main"
    reference.parent.mkdir(parents=True)
    keys = []
    for commit in ("a" * 40, "b" * 40):
        reference.write_text(commit)
        keys.append(key(tmp_path, "sentence-transformers/tiny"))
    reference.unlink()
    assert keys[0] != keys[1] == key(tmp_path, "tiny")
    with pytest.raises(DataError, match=r"Cannot load the text encoder `lab/unknown`.*study fetch"):
        Embedding("texts", TextSettings("lab/unknown"), tmp_path).load(lambda: ["text"])


def test_float32_is_not_embedded_in_bfloat16(tmp_path, monkeypatch):
    monkeypatch.setattr("dglmodels.text_embedding.has_bfloat16", lambda device: True)
    encoder, texts = save_encoder(tmp_path / "encoder"), [" ".join(WORDS[3:n]) for n in range(5, 20)]
    fast, exact = (
        np.array(Embedding("t", TextSettings(encoder, precision=precision), tmp_path).load(lambda: texts))
        for precision in ("fast", "float32")
    )
    from sentence_transformers import SentenceTransformer

    close(exact, SentenceTransformer(encoder).encode(texts))
    assert np.abs(fast - exact).max() > 1e-4
