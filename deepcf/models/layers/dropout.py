import torch
from torch import Tensor


def dropout(x: Tensor, rate: float) -> Tensor:
    """Dropout from one random byte an element: PyTorch's own is ten times slower on a CPU."""
    threshold = round(rate * 256)
    if threshold == 0:
        return x
    words = torch.empty(-(-x.numel() // 8), dtype=torch.int64, device=x.device)
    noise = words.random_(-(2**63), None).view(torch.uint8)[: x.numel()].view(x.shape)
    return x * (noise >= threshold).view(torch.uint8).to(x.dtype).mul_(256 / (256 - threshold))
