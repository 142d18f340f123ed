"""One backward pass estimates what deleting each part of a text would do to a transformer.

A number is added to each token's attention score, in every layer. At minus infinity the token would
be as good as gone, so the gradient at 0 says which way its deletion moves the logits.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
import transformers

# The mask must leave the logits as they are, up to this share of their size.
_SAME_WITHIN = 1e-3


def token_slopes(
    model: transformers.PreTrainedModel,
    inputs: Mapping[str, torch.Tensor],
    weights: np.ndarray,
    causal: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the logits, and how `weights @ logits` rises as each of `[texts, tokens]` fades."""
    texts, tokens = inputs["input_ids"].shape
    like = {"dtype": model.dtype, "device": model.device}
    bias = torch.zeros(texts, 1, 1, tokens, requires_grad=True, **like)
    # A mask with four axes replaces the model's own, which in a decoder hides later tokens.
    later = torch.full((tokens, tokens), torch.finfo(model.dtype).min * causal, **like).triu(1)
    logits = model(**{**inputs, "attention_mask": bias + later}).logits
    [gradient] = torch.autograd.grad(logits, bias, torch.tensor(weights, **like))
    return logits.detach().cpu().double().numpy(), -gradient[:, 0, 0].cpu().double().numpy()


def is_faithful(logits: np.ndarray, slopes: np.ndarray, plain: np.ndarray, rounding: float) -> bool:
    """Whether the model took the mask for what it is. Some ignore it, or read it as booleans."""
    within = max(_SAME_WITHIN, rounding)
    return np.allclose(logits, plain, within, within) and 0 < np.abs(slopes).max() < np.inf


def by_character(text: str, spans: Sequence[tuple[int, int]], slopes: np.ndarray) -> np.ndarray:
    """Shares each token's slope among its characters. A space before it belongs to no word.

    >>> by_character("so bad", [(0, 2), (2, 6)], np.array([2.0, -3.0])).tolist()
    [1.0, 1.0, 0.0, -1.0, -1.0, -1.0]
    """
    shared = np.zeros(len(text))
    for (start, end), slope in zip(spans, slopes, strict=True):
        if size := len(text[start:end].lstrip()):
            shared[end - size : end] += slope / size
    return shared
