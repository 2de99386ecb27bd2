"""Does a photo have a concept, and where? From a forward pass alone.

A patch has the concept if its activations point the way that the concept's usually do. How closely is set for
each concept from two sides: by its own photos, and by pictures of nothing, where a vague one shows too.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fieldmarks.arrays import Array
from fieldmarks.concepts.patches import layer_scales

if TYPE_CHECKING:
    from torch import Tensor

# Chosen on other photos, marks and models than those of benchmarks/presence.py, for about 1% of false alarms.
OWN_SHARE = 0.8  # of the likeness that the concept has in a typical photo of its own
CLEARANCE = 0.3  # of the way from the best likeness in a picture of nothing up to 1
LOWEST_BAR = 0.4
CORE_POWER = 4  # weighs a region's patches, so that its rim counts little
NARROWINGS = 2  # a concept of unlike pieces has a vague mean, so it gets another try with its best patches
SEARCHABLE_RECALL = 0.5  # a concept that is found in fewer of its own photos is too vague to search for


@dataclass(frozen=True)
class PresenceTest:
    scales: Array  # [channels], which make each layer count the same
    mean: Array  # [channels]
    prototypes: Array  # [concepts, channels], of unit length
    bars: Array  # [concepts]: the cosine with the prototype from which a patch has the concept
    recalls: Array  # [concepts]: the share of its own photos in which it is found, each left out of the fit

    @classmethod
    def fit(cls, own: "Tensor", regions: "Tensor", nothing: "Tensor", widths: list[int]) -> "PresenceTest":
        """`own` and `nothing` are `[images, channels, h, w]`, and `widths` the channels of each layer.

        `regions` are `[concepts, images, h, w]` from 0 to 1, and all 0 where a photo lacks the concept.
        """
        import torch
        import torch.nn.functional as F

        scales = layer_scales(own, widths)
        # Halfway, as from the class's own mean everything foreign would point the same way.
        mean = scales * (own.mean((0, 2, 3)) + nothing.mean((0, 2, 3))) / 2
        patches, regions = _directions(own, scales, mean), regions.flatten(2)
        regions = regions / regions.amax(2, keepdim=True).clamp(min=1e-12)
        looks = F.normalize(torch.einsum("cip,ipd->cid", regions**CORE_POWER, patches), dim=2)
        foreign = _directions(nothing, scales, mean)
        found = _calibrated(looks, patches, regions, foreign)
        if (is_vague := found[2] < SEARCHABLE_RECALL).any():
            for _ in range(NARROWINGS):
                likeness = torch.einsum("ipd,cd->cip", patches, F.normalize(looks.sum(1), dim=1))
                best = likeness.where(regions >= 0.5, -1).argmax(2)
                looks = patches[torch.arange(len(patches)), best] * (regions.amax(2, keepdim=True) > 0)
            for whole, narrowed in zip(found, _calibrated(looks, patches, regions, foreign), strict=True):
                whole[is_vague] = narrowed[is_vague]
        return cls(*(part.cpu().numpy() for part in (scales, mean, *found)))

    @property
    def searchable(self) -> list[bool]:
        return (self.recalls >= SEARCHABLE_RECALL).tolist()

    def margins(self, activations: "Tensor") -> "Tensor":
        """`[images, concepts, h, w]`, above 0 where the concept is."""
        parts = (self.scales, self.mean, self.prototypes, self.bars)
        scales, mean, prototypes, bars = (activations.new_tensor(part) for part in parts)
        return (_directions(activations, scales, mean) @ prototypes.T - bars).mT.unflatten(
            2, activations.shape[2:]
        )


def _calibrated(looks: "Tensor", patches: "Tensor", regions: "Tensor", foreign: "Tensor") -> list["Tensor"]:
    """Prototypes, bars and recalls, from each concept's look in each image."""
    import torch
    import torch.nn.functional as F

    prototypes, has = F.normalize(looks.sum(1), dim=1), regions.amax(2) > 0
    likeness = torch.einsum("ipd,cid->cip", patches, F.normalize(looks.sum(1, keepdim=True) - looks, dim=2))
    typical = likeness.where(regions >= 0.5, -1).amax(2).where(has, torch.nan).nanmedian(1).values
    false = (foreign @ prototypes.T).amax((0, 1))
    bars = torch.maximum(OWN_SHARE * typical, false + CLEARANCE * (1 - false)).clamp(min=LOWEST_BAR)
    return [prototypes, bars, ((likeness.amax(2) > bars[:, None]) & has).sum(1) / has.sum(1)]


def _directions(activations: "Tensor", scales: "Tensor", mean: "Tensor") -> "Tensor":
    """`[images, patches, channels]`"""
    patches = (activations.flatten(2).mT * scales).sub_(mean)
    return patches.div_(patches.norm(dim=2, keepdim=True).clamp(min=1e-12))
