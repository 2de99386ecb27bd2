"""The words that can be suggested. Parts are offered only for the subject that the photos show."""


def _words(text: str) -> tuple[str, ...]:
    return tuple(" ".join(word.split()) for word in text.split(","))


PARTS = {
    "bird": _words("head, beak, eye, crown, throat, neck, breast, belly, back, wing, tail, legs"),
    "furry animal": _words("head, eye, ear, nose, mouth, horns, neck, back, belly, legs, paws, tail, fur"),
    "insect": _words("head, eye, antennae, body, legs, wing, wing edge, wing tip, eyespot"),
    "fish": _words("head, eye, mouth, gills, fin, tail, scales, belly"),
    "reptile": _words("head, eye, mouth, body, legs, tail, scales, shell"),
    "person": _words("face, eyes, nose, mouth, hair, neck, hand, arm, legs, clothes, hat, glasses, shoes"),
    "car": _words("""wheel, door, side window, windshield, rear window, roof, hood, grille, bumper, headlight,
        tail light, mirror, tailgate, number plate"""),
    "aircraft": _words("nose, cockpit, wing, engine, tail, fuselage, windows, landing gear, propeller"),
    "boat": _words("hull, bow, deck, cabin, mast, sail"),
    "bicycle": _words("wheel, frame, saddle, handlebar, pedals, engine"),
    "building": _words("roof, wall, window, door, tower, arch, columns, stairs"),
    "room": _words("floor, wall, ceiling, window, table, chair, bed, lamp, screen, sink"),
    "plant": _words("leaf, leaf edge, leaf veins, stem, petals, flower centre, bud, bark, brown spots"),
    "fruit": _words("peel, stem, tip, flesh, seeds, bruise, shine"),
    "meal": _words("meat, bread, vegetables, cheese, sauce, noodles, rice, cream, plate"),
    "garment": _words("collar, sleeve, buttons, pocket, hem, zip, strap, sole, laces"),
    "machine": _words("handle, buttons, screen, cable, screw, edge, hole, crack, scratch"),
    "chest X-ray": _words("lung, heart, ribs, spine, collarbone, shoulder, neck, diaphragm, abdomen, tube"),
    "skin lesion": _words("centre, border, pigment, hair, skin, blood vessels, scab"),
    "retina": _words("optic disc, macula, blood vessels, bleeding, bright spots, rim"),
    "tissue slide": _words("nuclei, glands, fibres, fat, blood cells, empty space"),
    "aerial view": _words("roofs, road, fields, forest, river, coast, car park, clouds"),
}
MATERIALS = _words("metal, wood, glass, plastic, fabric, paper, cardboard, leather, stone, brick")
PATTERNS = _words("stripes, spots, checks, grid, zigzag")
SURROUNDINGS = _words("""sky, clouds, water, grass, leaves, flowers, branch, trees, soil, sand, gravel, rocks,
    snow, road, floor, wall, fence, cage, shelf, table, buildings, hand, shadow, blurred background,
    plain background""")
ARTEFACTS = _words("""text, logo, watermark, date stamp, sticker, price tag, barcode, ruler, colour chart,
    arrow, pen mark, frame""")
WRITING = _words("text, logo, watermark, date stamp")
GENERAL = (*MATERIALS, *PATTERNS, *SURROUNDINGS, *ARTEFACTS)

# Other words for a part, and the larger part in which a region may have it without being named for it.
SYNONYMS = {"bill": "beak", "cap": "crown", "face": "head", "bib": "throat", "feet": "legs", "tyre": "wheel"}
_OF_THE_HEAD = _words("beak, eye, crown, throat, crest, forehead, cheek, mask, ear, nose, mouth")
LIES_IN = dict.fromkeys(_OF_THE_HEAD, "head")

# Qualities that exclude each other. Words joined by a slash are too alike to count as rivals.
QUALITIES = [
    [rivals.split("/") for rivals in _words(text)]
    for text in (
        "plain, spotted/speckled/dotted, striped/barred/streaked/banded",
        "long, short",
        "thin/slender/narrow, thick/stout/broad/wide/conical",
        "straight, hooked/curved",
        "round/rounded, square, pointed, forked/notched",
    )
]
