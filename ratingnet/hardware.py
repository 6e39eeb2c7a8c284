"""The precision and batch size that suit each device."""

import warnings

import torch


def low_precision(device: torch.device) -> torch.dtype:
    """Return the narrowest floating-point type that the device multiplies natively."""
    if device.type == "cuda":
        return torch.float16
    features = torch.cpu.get_capabilities()
    has_bfloat16 = any(features.get(name) for name in ("bf16", "avx512_bf16", "amx_bf16"))
    if has_bfloat16 and torch.backends.mkldnn.is_available():
        return torch.bfloat16
    return torch.float32


def training_precision(device: torch.device) -> torch.dtype:
    """Return the type for the largest products in training. Gradients would underflow float16."""
    return torch.bfloat16 if low_precision(device) == torch.bfloat16 else torch.float32


def plies_per_batch(device: torch.device) -> int:
    """Return a batch size at which the overhead of each torch operation is small."""
    return 262_144 if device.type == "cuda" else 32_768


def is_cpu_inference(values: torch.Tensor) -> bool:
    """Return whether a compiled kernel can stand in for torch's operations."""
    return values.is_cpu and torch.is_inference_mode_enabled()


def runs_kernels(device: str) -> bool:
    """Try one tiny kernel. torch also counts cards that are too old for it, or for its driver."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return (torch.ones(1, device=device) + 1).item() == 2
    except Exception:  # each way of failing raises another class
        return False
