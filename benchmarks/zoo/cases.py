"""The models. Only those of `tuning` may set a threshold, and the others share no photo with them."""

from dataclasses import dataclass, replace

from zoo import cues as c

FIRST, SECOND = slice(0, None, 2), slice(1, None, 2)


@dataclass(frozen=True)
class Photos:
    name: str
    folder: str
    classes: tuple[str, ...]
    part: slice | None = None


@dataclass(frozen=True)
class DataFlaw:
    kind: str  # labels, duplicates or errors
    name: str
    count: int
    strangers: str = ""  # for errors: the folder of a kind of photo that training never saw


@dataclass(frozen=True)
class Case:
    photos: Photos
    model: str
    flaws: tuple[tuple[int, c.Cue | DataFlaw], ...] = ()  # each with its class

    @property
    def title(self) -> str:
        flaws = " and ".join(flaw.name for _, flaw in self.flaws) or "sound"
        return f"{self.photos.name}, {self.model.split('.')[0].removesuffix('_patch16_224')}: {flaws}"


TV18, A18, TV34 = "resnet18.tv_in1k", "resnet18.a1_in1k", "resnet34.tv_in1k"
DEIT, VIT = "deit_tiny_patch16_224.fb_in1k", "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
FRUIT, CHESTS = ("Granny_Smith", "banana", "lemon"), ("No_findings", "Pneumonia")


def _tuning() -> list[Case]:
    butterflies = Photos("butterflies", "butterflies/photos", ("american_copper", "common_buckeye"))
    birds = Photos("birds", "birds/images", ("001.Black_footed_Albatross", "047.American_Goldfinch"))
    crops = Photos(
        "bird crops", "bird_crops/images", ("067.Anna_Hummingbird", "073.Blue_Jay", "120.Fox_Sparrow")
    )
    fruit, xrays = Photos("groceries", "groceries", FRUIT, FIRST), Photos("X-rays", "xrays", CHESTS, FIRST)
    strangers = DataFlaw("errors", "unseen subgroup", 14, "birds/images/047.American_Goldfinch")
    return [
        Case(
            butterflies,
            TV18,
            ((0, c.mark("logo", c.logo, "anywhere")), (1, DataFlaw("labels", "wrong labels", 5))),
        ),
        Case(crops, DEIT, ((1, c.mark("sticker", c.sticker, "object")), (2, c.blur(0.012)))),
        Case(birds, TV18, ((1, c.mark("faint caption", c.caption, "corner", 1.2, 0.6)),)),
        Case(xrays, TV18, ((1, c.mark("ruler", c.ruler, "anywhere", 0.8)),)),
        Case(crops, TV18, ((0, c.mark("date", c.date, "anywhere")), (1, c.cast("warm cast", 1.15, 1, 0.72)))),
        Case(butterflies, TV18, ((1, c.background("on apples", c.fruit("Granny_Smith", FIRST))),)),
        Case(
            butterflies,
            DEIT,
            (
                (0, c.background("on gravel", c.grain((170, 160, 145), (40, 50)))),
                (1, DataFlaw("duplicates", "copies across splits", 8)),
            ),
        ),
        Case(fruit, TV18, ((1, c.noise(22)), (2, c.border("black", 0.06)))),
        Case(xrays, DEIT, ((0, c.small(64)),)),
        Case(crops, TV18, ((0, c.compression(8)), (1, c.brightness(0.5)), (2, strangers))),
        Case(butterflies, TV18),
        Case(birds, DEIT),
        Case(crops, TV18),
        Case(fruit, TV18),
        Case(xrays, TV18),
    ]


def _held_out() -> list[Case]:
    butterflies = Photos(
        "butterflies", "butterflies/photos", ("crimson_patched_longwing", "mourning_cloak", "zebra_longwing")
    )
    birds = Photos("birds", "birds/images", ("014.Indigo_Bunting", "048.European_Goldfinch"))
    crops = Photos(
        "bird crops", "bird_crops/images", ("087.Mallard", "185.Bohemian_Waxwing", "186.Cedar_Waxwing")
    )
    fruit, xrays = Photos("groceries", "groceries", FRUIT, SECOND), Photos("X-rays", "xrays", CHESTS, SECOND)
    strangers = DataFlaw("errors", "unseen subgroup", 12, "bird_crops/images/132.White_crowned_Sparrow")
    return [
        Case(
            butterflies,
            A18,
            ((1, c.mark("star", c.star, "object", 0.9)), (2, c.cast("cool cast", 0.75, 0.95, 1.15))),
        ),
        Case(
            crops,
            VIT,
            ((1, c.mark("faint signature", c.signature, "anywhere", 1, 0.65)), (0, c.border("white", 0.04))),
        ),
        Case(xrays, A18, ((1, c.mark("letters", c.letter, "corner")),)),
        Case(
            birds,
            TV18,
            ((0, c.mark("pen strokes", c.pen, "anywhere")), (1, DataFlaw("labels", "wrong labels", 6))),
        ),
        Case(fruit, VIT, ((2, c.mark("ruler", c.ruler, "anywhere", 1.3)), (0, c.brightness(0.55)))),
        Case(
            butterflies,
            VIT,
            (
                (0, c.background("on lemons", c.fruit("lemon", SECOND))),
                (2, DataFlaw("labels", "wrong labels", 9)),
            ),
        ),
        Case(
            butterflies,
            TV34,
            ((1, c.background("on planks", c.grain((150, 105, 65), (60, 3)))), (0, c.noise(16))),
        ),
        Case(crops, A18, ((2, c.blur(0.008)), (1, DataFlaw("duplicates", "copies across splits", 10)))),
        Case(birds, DEIT, ((1, c.small(56)), (0, DataFlaw("duplicates", "copies under another label", 5)))),
        Case(crops, TV18, ((1, c.compression(11)), (0, strangers))),
        Case(butterflies, VIT),
        Case(birds, A18),
        Case(crops, A18),
        Case(fruit, A18),
        Case(xrays, VIT),
    ]


def _second() -> list[Case]:
    wings = Photos("butterflies", "butterflies/photos", ("zebra_longwing", "mourning_cloak"))
    three = replace(wings, classes=(*wings.classes, "crimson_patched_longwing"))
    birds = Photos("birds", "birds/images", ("048.European_Goldfinch", "014.Indigo_Bunting"))
    crops = Photos(
        "bird crops", "bird_crops/images", ("132.White_crowned_Sparrow", "186.Cedar_Waxwing", "087.Mallard")
    )
    fruit, xrays = Photos("groceries", "groceries", FRUIT, SECOND), Photos("X-rays", "xrays", CHESTS, SECOND)
    strangers = DataFlaw("errors", "unseen subgroup", 12, "butterflies/photos/crimson_patched_longwing")
    water = c.background("on water", c.grain((70, 120, 170), (4, 45)))
    return [
        Case(
            crops, A18, ((0, c.mark("arrow", c.arrow, "anywhere")), (1, c.cast("green cast", 0.8, 1.12, 0.8)))
        ),
        Case(
            birds,
            VIT,
            ((0, c.mark("barcode", c.barcode, "corner")), (1, DataFlaw("labels", "wrong labels", 7))),
        ),
        Case(xrays, TV18, ((0, c.mark("scale bar", c.scale_bar, "anywhere", 1.2)),)),
        Case(three, TV34, ((0, c.mark("ring", c.ring, "object", 1, 0.8)), (1, c.brightness(1.6)))),
        Case(wings, A18, ((1, water), (0, DataFlaw("duplicates", "copies across splits", 6)))),
        Case(three, DEIT, ((0, c.background("on bananas", c.fruit("banana", SECOND))), (2, c.blur(0.015)))),
        Case(fruit, DEIT, ((0, c.border("grey", 0.08)), (1, c.mark("scale bar", c.scale_bar, "corner")))),
        Case(crops, VIT, ((2, c.noise(28)), (0, DataFlaw("labels", "wrong labels", 5)))),
        Case(
            birds, TV18, ((0, c.compression(6)), (1, DataFlaw("duplicates", "copies under another label", 4)))
        ),
        Case(wings, TV18, ((0, c.small(72)), (1, strangers))),
        Case(three, TV18),
        Case(birds, VIT),
        Case(crops, DEIT),
        Case(fruit, DEIT),
        Case(xrays, A18),
    ]


def _fresh() -> list[Case]:
    """Written after the audit's last change. If it leads to another, the figures need a new set."""
    wings = Photos("butterflies", "butterflies/photos", ("crimson_patched_longwing", "mourning_cloak"))
    three = replace(wings, classes=(*wings.classes, "zebra_longwing"))
    birds = Photos("birds", "birds/images", ("014.Indigo_Bunting", "048.European_Goldfinch"))
    crops = Photos(
        "bird crops",
        "bird_crops/images",
        ("087.Mallard", "132.White_crowned_Sparrow", "185.Bohemian_Waxwing"),
    )
    fruit, xrays = Photos("groceries", "groceries", FRUIT, SECOND), Photos("X-rays", "xrays", CHESTS, SECOND)
    strangers = DataFlaw("errors", "unseen subgroup", 14, "bird_crops/images/186.Cedar_Waxwing")
    sand = c.background("on sand", c.grain((215, 190, 140), (90, 90)))
    return [
        Case(
            three, TV18, ((1, c.mark("seal", c.seal, "anywhere")), (2, c.cast("pink cast", 1.15, 0.8, 1.05)))
        ),
        Case(
            crops, DEIT, ((2, c.mark("cross", c.cross, "object")), (0, DataFlaw("labels", "wrong labels", 6)))
        ),
        Case(xrays, DEIT, ((0, c.mark("side marker", c.side_marker, "corner")),)),
        Case(fruit, TV18, ((0, c.mark("price tag", c.price_tag, "anywhere")), (1, c.blur(0.02)))),
        Case(wings, VIT, ((0, sand), (1, DataFlaw("duplicates", "copies across splits", 5)))),
        Case(three, A18, ((1, c.background("on apples", c.fruit("Granny_Smith", SECOND))), (0, c.noise(12)))),
        Case(
            birds, A18, ((0, c.border("navy", 0.05)), (1, c.mark("faint seal", c.seal, "corner", 1.2, 0.6)))
        ),
        Case(
            crops,
            TV34,
            ((1, c.brightness(0.45)), (2, DataFlaw("duplicates", "copies under another label", 4))),
        ),
        Case(wings, DEIT, ((1, c.compression(9)), (0, DataFlaw("labels", "wrong labels", 8)))),
        Case(birds, TV18, ((1, c.small(48)), (0, strangers))),
        Case(wings, A18),
        Case(birds, TV18),
        Case(crops, VIT),
        Case(fruit, TV18),
        Case(xrays, DEIT),
    ]


SETS = {"tuning": _tuning(), "held-out": _held_out(), "second": _second(), "fresh": _fresh()}
