import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer

from dglmodels import text_embedding
from dglmodels.data.graph import DataError
from dglmodels.text_embedding import Encoder, embed_to_file
from tests.encoders import WORDS, save_encoder

RNG = np.random.default_rng(0)
TEXTS = [" ".join(RNG.choice(WORDS[3:], RNG.integers(1, 60))) for _ in range(50)]


@pytest.mark.parametrize("decoder", [False, True])
def test_embeddings_agree_with_each_text_alone_in_float32(decoder, tmp_path):
    folder = save_encoder(tmp_path / "model", decoder)
    embed_to_file([*TEXTS, ""], folder, tmp_path / "out.npy")
    ours, model = torch.tensor(np.load(tmp_path / "out.npy")), SentenceTransformer(folder)
    model.tokenizer.pad_token = model.tokenizer.pad_token or "[EOS]"
    assert (
        torch.cosine_similarity(ours[:-1], model.encode(TEXTS, batch_size=1, convert_to_tensor=True).cpu()).min()
        > 0.999
    )
    assert ours.isfinite().all()


def test_an_interrupted_embedding_goes_on_from_its_last_shard(tmp_path, monkeypatch):
    folder, encode, sizes = save_encoder(tmp_path / "model"), Encoder.encode, []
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
        embed_to_file(TEXTS, str(tmp_path / "nothing"), tmp_path / "out.npy")
