"""The commands and their options."""

import re
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from typing import Any

from fieldmarks.basis.settings import PRESETS
from fieldmarks.concepts.recipe import RECIPES, RULE_SETS
from fieldmarks.models.helpers import ENCODER

_SPLIT = "only the photos of train, val or test"


def parse(argv: Sequence[str]) -> Namespace:
    parser = ArgumentParser(
        prog="fieldmarks",
        description="See the few visual concepts that an image classifier uses for each class.",
        epilog="Without a command, it opens the dashboard.",
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name != "app":
            added.add_argument("--json", action="store_true", help="print the result as JSON")
        return added

    _server(command("app", "open the dashboard"))

    audit = _study(command("audit", "say what is wrong with the model and its photos"))
    audit.add_argument("--out", metavar="FILE.html", help="write the report")
    audit.add_argument("--photos", metavar="DIR", help="write each finding's photos as CSV and COCO")
    audit.add_argument("--strict", action="store_true", help="end with status 1 if there is a problem")
    for choice in ("confirm", "dismiss"):
        audit.add_argument(
            f"--{choice}", action="append", default=[], metavar="ID", help="a finding; the study keeps this"
        )

    repair = _study(command("repair", "train the cues of findings out of a copy of the model"))
    repair.add_argument(
        "--finding",
        dest="findings",
        action="append",
        metavar="ID",
        help="repeat it for several (default: all problems)",
    )
    repair.add_argument(
        "--out", metavar="FILE", help="the new checkpoint, or a folder for a Hugging Face model"
    )
    repair.add_argument(
        "--wrong-labels", choices=("correct", "drop"), default="correct", help="those that you have confirmed"
    )
    repair.add_argument("--data", metavar="DIR", help="write the corrected data set, to train on yourself")
    compare = _study(command("compare", "try the findings' cues on a model that you have retrained"))
    compare.add_argument("--later", metavar="FILE", required=True, help="its checkpoint")
    for added in (repair, compare):
        added.add_argument(
            "--report", metavar="FILE.html", help="audit the new model too, and write a report"
        )

    classes = _study(command("classes", "list the classes with their accuracy by split"))
    classes.add_argument("--split", help=_SPLIT)

    discover = _class(_study(command("discover", "find the concepts of a class, or of many")), many=True)
    discover.add_argument(
        "--out",
        metavar="DIR",
        help="write maps.npy and concepts.json, in a subfolder for each of several classes",
    )
    discover.add_argument(
        "--suggest-names", action="store_true", help=f"by an image-text encoder, a download of {ENCODER.size}"
    )
    discover.add_argument("--words", metavar="LIST", help="your own words to suggest; the study keeps them")
    for added in (audit, discover):
        added.add_argument("--workers", type=int, metavar="N", help="local processes (default: by the GPUs)")
        added.add_argument(
            "--dask", metavar="ADDRESS", help="a Dask scheduler whose workers share these files"
        )

    _rules(_study(command("check", "say whether a model's maps can be trusted")))
    command("annotations", "say what a set of annotations holds").add_argument("path", metavar="PATH")

    score = _class(_study(command("score", "score a class's components against annotated features")))
    score.add_argument(
        "--compare", action="store_true", help="also score CRP-10, CRP-300 and four CAM methods"
    )
    score.add_argument("--sweep", action="store_true", help="also vary the numbers of components and neurons")
    score.add_argument("--csv", metavar="FILE", help="write the scores by method and feature")

    basis = _study(command("basis", "learn concept bases, and score them if there are annotations"))
    basis.add_argument("--layer", help="default: the last one that the class scores depend on")
    basis.add_argument("--preset", choices=PRESETS, default="default")
    basis.add_argument("--seed", type=int, help="of the order in which the photos are learned from")
    basis.add_argument("--epochs", type=int, metavar="N", help="the most epochs")
    basis.add_argument("--limit", type=int, metavar="N", help="use a seeded sample of N photos")
    basis.add_argument(
        "--search", type=int, default=0, metavar="TRIALS", help="first search the loss weights"
    )
    basis.add_argument("--load", metavar="FILE", help="import this basis instead of learning one")
    basis.add_argument("--out", metavar="FILE", help="write the best basis, with its names, as safetensors")

    report = _class(_study(command("report", "write one HTML file about a class")))
    report.add_argument("--out", metavar="FILE.html", required=True)
    export = _study(command("export", "write a study's results as one file that opens without the model"))
    export.add_argument("--out", metavar="FILE", required=True)
    command("import", "add an exported study to the dashboard").add_argument("path", metavar="FILE")

    cache = command("cache", "show or free the store's space")
    cache.add_argument("--clear", action="store_true", help="delete all that can be computed again")
    cache.add_argument(
        "--keep", type=float, metavar="GB", help="delete the least recently used beyond this size"
    )

    names_command = argv and (not argv[0].startswith("-") or argv[0] in ("-h", "--help"))
    return parser.parse_args(argv if names_command else ["app", *argv])


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.replace(",", " ").split()]


def size(text: str) -> list[int] | int:
    sides = [int(part) for part in re.split("[x×,]", text)]
    return sides if len(sides) > 1 else sides[0]


def _rules(group: Any) -> None:
    group.add_argument(
        "--recipe", choices=RECIPES, help="default: one-pass maps, or the recipe of the class's notes"
    )
    group.add_argument(
        "--rules", choices=RULE_SETS, help="of exact maps, which it implies; gamma and alpha-beta are slow"
    )


def _server(parser: ArgumentParser) -> None:
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="default: the first free one from 8501")
    parser.add_argument(
        "--model", action="append", metavar="MODULE:FACTORY", help="offer your own class in the browser"
    )
    parser.add_argument("--device", help="auto, cpu, cuda, cuda:N or mps")
    parser.add_argument("--workers", type=int, metavar="N", help="how many jobs run at once (default: 1)")
    shared = parser.add_argument_group("sharing", "A password is read from FIELDMARKS_PASSWORD.")
    shared.add_argument("--folder", action="append", metavar="DIR", help="a folder that the server may read")
    shared.add_argument(
        "--user", action="append", metavar="EMAIL", help="a person who may log in through OIDC"
    )
    shared.add_argument("--open-to-all", action="store_true", help="let everyone in who can reach the server")
    shared.add_argument(
        "--read-only", action="store_true", help="visitors browse, and start or change nothing"
    )
    shared.add_argument("--base-path", metavar="PATH", help="serve under this sub-path, behind a proxy")


def _study(parser: ArgumentParser) -> ArgumentParser:
    study = parser.add_argument_group("study")
    study.add_argument(
        "--demo", nargs="?", const="first", choices=("first", "retrained"), help="the drawn birds"
    )
    study.add_argument(
        "--model", metavar="M", help="timm/NAME, torchvision/NAME, a Hugging Face name or module:factory"
    )
    study.add_argument(
        "--weights", metavar="FILE", help="a checkpoint or save_pretrained folder; it can tell the model"
    )
    study.add_argument(
        "--images",
        metavar="DIR",
        help="class folders, CUB, a CSV of paths, or unlabelled photos; 'DIR/{class}.#' for cat.1.jpg",
    )
    study.add_argument(
        "--annotations", metavar="PATH", help="features marked on the photos; the study keeps them"
    )
    study.add_argument("--class-names", metavar="FILE", help="the outputs' names, as text, CSV or JSON")
    study.add_argument(
        "--output", metavar="KEY", help="the class scores, by position or key, if the model returns several"
    )
    study.add_argument(
        "--multi-label",
        action=BooleanOptionalAction,
        help="whether the logits are independent (default: as the model or the labels show)",
    )
    study.add_argument("--device", default="auto", help="auto, cpu, cuda, cuda:N or mps")
    seen = parser.add_argument_group("preprocessing", "By default, what the model's own config says.")
    seen.add_argument("--fit", choices=("crop", "squash"))
    seen.add_argument("--size", type=size, metavar="PIXELS", help="a side, or HEIGHTxWIDTH")
    seen.add_argument("--crop-fraction", type=float, metavar="SHARE")
    seen.add_argument("--mean", type=numbers, metavar="R,G,B")
    seen.add_argument("--std", type=numbers, metavar="R,G,B")
    seen.add_argument("--interpolation", choices=("bilinear", "bicubic"))
    seen.add_argument(
        "--value-range", type=numbers, metavar="LOW,HIGH", help="black and white in 16-bit images"
    )
    return parser


def _class(parser: ArgumentParser, *, many: bool = False) -> ArgumentParser:
    group = parser.add_argument_group("class")
    if many:
        which = group.add_mutually_exclusive_group(required=True)
        which.add_argument(
            "--class", dest="labels", action="append", metavar="NAME", help="repeat it for several"
        )
        which.add_argument("--all", action="store_true", help="every class")
    else:
        group.add_argument(
            "--class", dest="label", required=True, metavar="NAME", help="a class of the images"
        )
    group.add_argument("--target", metavar="LABEL", help="the output to explain, by name or index")
    group.add_argument("--limit", type=int, metavar="N", help="the same N photos each time (default: all)")
    group.add_argument("--split", help=_SPLIT)
    _rules(recipe := parser.add_argument_group("recipe"))
    recipe.add_argument("--neurons", type=int, metavar="N", help="default: 300")
    recipe.add_argument("--components", type=int, metavar="N", help="default: 10")
    recipe.add_argument("--eps", type=float, help="DBSCAN's radius (default: chosen from the data)")
    recipe.add_argument("--min-size", type=int, metavar="N", help="DBSCAN's minimum size")
    return parser
