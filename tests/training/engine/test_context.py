"""The choice of device, with PyTorch's answers about the GPU replaced."""

import logging

import pytest
import torch

from deepcf.errors import DeepCFError
from training.engine.context import choose_device, has_bfloat16


def test_a_gpu_that_this_pytorch_cannot_run_on_is_passed_over_and_named(monkeypatch, caplog):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    caplog.set_level(logging.INFO, "deepcf")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert choose_device("auto").type == "cpu"
    assert "on the CPU, because this PyTorch cannot run on it (CUDA error: no kernel" in caplog.text
    with pytest.raises(DeepCFError, match="no kernel image"):
        choose_device("cuda")


def test_bfloat16_is_off_where_it_is_only_emulated(monkeypatch):
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    for major in (7, 8):
        properties = type("Properties", (), {"major": major})
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _, gpu=properties: gpu)
        assert has_bfloat16(torch.device("cuda")) == (major == 8)
