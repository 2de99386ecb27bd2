"""SigLIP, pooled over a region of a photo instead of all of it.

A crop of a small part loses the context that says what it is, and costs a pass of its own.
"""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from fieldmarks.models.helpers import ENCODER

REGION_POWER = 4  # so that a region's rim counts little
CELLS = 4  # to a side; the mean of their embeddings is what any region of the photo has


class Encoder:
    """Its embeddings have unit length."""

    def __init__(self, folder: Path, device: torch.device) -> None:
        model = ENCODER.load(folder, "siglip")
        self._model, self._folder, self.device = model.to(device), folder, device

    def phrases(self, texts: list[str]) -> np.ndarray:
        length = self._model.config.text_config.max_position_embeddings  # it was trained on padded text
        tokens = self._tokenizer(
            [text.lower() for text in texts], padding="max_length", truncation=True, max_length=length
        )
        found = self._model.text_model(input_ids=torch.tensor(tokens["input_ids"], device=self.device))
        return F.normalize(found.pooler_output, dim=1).cpu().numpy()

    def patches(self, photo: Image.Image) -> np.ndarray:
        """float16 `[patches, width]`"""
        side = self._model.config.vision_config.image_size
        pixels = torch.tensor(np.asarray(photo.resize((side, side), Image.Resampling.BICUBIC)))
        found = self._model.vision_model(pixels.to(self.device).permute(2, 0, 1)[None] / 127.5 - 1)
        return found.last_hidden_state[0].half().cpu().numpy()

    def regions(self, patches: np.ndarray, heats: list[np.ndarray]) -> tuple[np.ndarray, ...]:
        """The embeddings of each heat's region, of the whole photo, and of its average region."""
        tokens, side = torch.tensor(patches, device=self.device).float(), round(len(patches) ** 0.5)
        cells = np.eye(CELLS**2).reshape(-1, CELLS, CELLS).repeat(side, 1).repeat(side, 2)
        weights = [_weights(heat, side) ** REGION_POWER for heat in heats]
        weights += [torch.ones(side**2), *(_weights(cell, side) for cell in cells)]
        found = self._pooled(tokens, torch.stack(weights).to(self.device)).cpu().numpy()
        return found[: len(heats)], found[len(heats)], found[-len(cells) :].mean(0)

    def _pooled(self, tokens: Tensor, weights: Tensor) -> Tensor:
        head = self._model.vision_model.head
        probes, bias = head.probe.expand(1, len(weights), -1), (weights + 1e-6).log()
        found = head.attention(probes, tokens[None], tokens[None], attn_mask=bias)[0][0]
        return F.normalize(found + head.mlp(head.layernorm(found)), dim=1)

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(self._folder, trust_remote_code=False)


@lru_cache(1)
def load_encoder(folder: Path, _identity: str, device: torch.device) -> Encoder:
    return Encoder(folder, device)


def _weights(heat: np.ndarray, side: int) -> Tensor:
    small = F.interpolate(
        torch.tensor(heat)[None, None].float(), (side, side), mode="bilinear", antialias=True
    )
    return small.flatten() / small.max().clamp(min=1e-6)
