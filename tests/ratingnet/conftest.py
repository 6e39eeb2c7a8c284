import pytest
import torch


@pytest.fixture(autouse=True)
def one_torch_thread():
    """While other tests keep the cores busy, torch's threads spend most of their time waiting."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
