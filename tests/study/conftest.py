import pytest
import torch

from tests.study.cases import save_graph


@pytest.fixture(scope="module")
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    return save_graph(tmp_path_factory.mktemp("graph") / "graph.npz")


@pytest.fixture(scope="session")
def language_models(tmp_path_factory):
    from tests.encoders import save_language_models  # transformers takes long to import

    return save_language_models(tmp_path_factory.mktemp("models"))
