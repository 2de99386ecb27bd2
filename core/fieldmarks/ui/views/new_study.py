"""The form that opens a study of your own model."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from fieldmarks.class_names import read_class_names
from fieldmarks.errors import FieldmarksError
from fieldmarks.images import DATASETS
from fieldmarks.models.spec import ARCHITECTURES, PRETRAINED, TWINS, VARIANTS, is_factory, is_hub_name
from fieldmarks.sharing import Sharing
from fieldmarks.study.record import StudyRecord
from fieldmarks.study.setup import Setup
from fieldmarks.study.study import Study
from fieldmarks.study.uploads import discard_uploads, store_checkpoint, store_uploads
from fieldmarks.ui import links, text
from fieldmarks.ui.context import reader
from fieldmarks.ui.views.study_preview import ask_for_preview, resume_opening, typed_names

_PRETRAINED, _CHECKPOINT = "Pretrained", "My checkpoint"
_FOLDER, _UPLOAD, _DATASET = "Folder", "Upload", "Data set"
_SCALE = "On the 0–1 scale. One value for a grey model."


def new_study() -> None:
    with st.container(border=True):
        text.heading("Study your own model", level=3)
        like = Study.load(st.query_params["like"], reader()).record if "like" in st.query_params else None
        model, weights = _model_fields(like)
        images = _image_fields(like)
        with st.expander("Preprocessing and class names", expanded=like is not None):
            preprocessing = _preprocessing_fields(like)
            typed = st.text_area(
                "Class names",
                "\n".join(like.outputs.names)
                if like and like.outputs.source in ("given", "folders", "classes")
                else "",
                placeholder="One on each line, in the order of the model's outputs",
                help="Without them, they come from the model or the folders.",
            )
            names = st.file_uploader("Or upload them", type=["txt", "csv", "json"])
            output, multi_label = _output_fields(like)
        outcome = st.container()  # above the button, which may be at the window's edge
        try:
            if st.button("Open the study", type="primary"):
                links.change(opening=None)
                class_names = _uploaded_names(names) if names else typed_names(typed)
                setup = Setup(
                    preprocessing=preprocessing,
                    class_names=class_names or None,
                    output=output,
                    multi_label=multi_label,
                )
                ask_for_preview(_with_files(setup, model, weights, images))
            with outcome:
                resume_opening()
        except FieldmarksError as error:
            with outcome:
                text.callout(error, tone="bad")


def _with_files(setup: Setup, model: str | None, weights: Any, images: Any) -> Setup:
    """Each is a typed path or an upload. The photos may also be a data set's name, in a tuple."""
    if model and not weights and model.startswith(("/", "~", ".")):
        model, weights = None, model
    if model:
        _require_allowed(model)
    for what, given in (("checkpoint", weights), ("photos", images)):
        if given == [] or (isinstance(given, str) and not given.strip()):
            raise FieldmarksError(f"Give the {what} first.")
    if weights and not isinstance(weights, str):
        weights = str(store_checkpoint(weights.name, weights))
    folder = str(Path.cwd()) if model and is_factory(model) else None
    setup = replace(setup, model=model, weights=weights, code_folder=folder)
    if isinstance(images, tuple):
        return replace(setup, dataset=images[0])
    if isinstance(images, str):
        return replace(setup, images=images)
    try:
        with st.spinner("Storing the photos"):
            return replace(setup, images=str(store_uploads((file.name, file) for file in images)))
    except FieldmarksError:
        discard_uploads(weights)
        raise


def _require_allowed(model: str) -> None:
    sharing = Sharing.current()
    if is_factory(model) and model not in sharing.factories:
        raise FieldmarksError(
            "Your own class is named when the dashboard starts: fieldmarks app --model module:factory"
        )
    if is_hub_name(model) and sharing.is_shared and model not in (*PRETRAINED, *sharing.factories):
        raise FieldmarksError(f"A shared server downloads only what its operator names: --model {model}")


def _uploaded_names(file: Any) -> list[str]:
    path = store_uploads([(file.name, file)])
    try:
        return read_class_names(path)
    finally:
        discard_uploads(str(path))


def _model_fields(like: StudyRecord | None) -> tuple[str | None, Any]:
    factories = list(Sharing.current().factories)
    first = [like.model.architecture] if like else []
    has_weights = like.model.weights if like else any(map(is_factory, factories))
    kind = st.segmented_control(
        "Model",
        [_PRETRAINED, _CHECKPOINT],
        default=_CHECKPOINT if has_weights else _PRETRAINED,
        required=True,
    )
    if kind == _PRETRAINED:
        about = (
            "Trained on ImageNet, and downloaded on first use. Type any timm/NAME, torchvision/NAME "
            "or Hugging Face name."
        )
        models = dict.fromkeys([*first, *PRETRAINED, *factories])
        return st.selectbox("Pretrained model", models, accept_new_options=True, help=about), None
    path = st.text_input(
        "Checkpoint file",
        (like and like.model.weights) or "",
        placeholder="runs/best.pt",
        help="A path on this server: safetensors, a PyTorch state dict or a save_pretrained folder.",
    )
    upload = st.file_uploader("Or upload it")
    about = (
        "Needed only if the checkpoint's keys don't tell. Type any timm/NAME, torchvision/NAME or "
        "Hugging Face name."
    )
    model = st.selectbox(
        "Architecture",
        dict.fromkeys([*first, *factories, *ARCHITECTURES, *TWINS.values(), *VARIANTS]),
        index=0 if first or factories else None,
        placeholder="Tell from the checkpoint",
        accept_new_options=True,
        help=about,
    )
    return model, upload or path or " "


def _image_fields(like: StudyRecord | None) -> Any:
    kind = st.segmented_control("Photos", [_FOLDER, _UPLOAD, _DATASET], default=_FOLDER, required=True)
    if kind == _FOLDER:
        folders = Sharing.current().folders
        about = (
            "A folder with a subfolder for each class, CUB's folder, a CSV of paths and "
            "labels, or unlabelled photos. For classes in names such as cat.1.jpg, end it in /{class}.#"
        )
        return st.text_input(
            "Folder of photos",
            like.images if like else "",
            placeholder=f"{folders[0] if folders else '~/data'}/birds",
            help=about,
        )
    if kind == _UPLOAD:
        return st.file_uploader("Photos, or a zip of class folders", accept_multiple_files=True)
    name = st.selectbox(
        "Data set",
        list(DATASETS),
        format_func=lambda name: f"{DATASETS[name].title}, {DATASETS[name].size / 1e6:,.0f} MB",
    )
    text.hint(DATASETS[name].licence)
    return (name,)


def _output_fields(like: StudyRecord | None) -> tuple[str | None, bool | None]:
    left, right = st.columns(2)
    about = (
        "If the model returns several things that could be its class scores: the position or key of "
        "the right one."
    )
    output = left.text_input(
        "Model output", (like and like.model.output) or "", placeholder="Tell from the model", help=about
    )
    kinds = {None: "Tell from the model", False: "One class to a photo", True: "Multi-label"}
    chosen = list(kinds).index(like.model.multi_label if like else None)
    return output.strip() or None, right.selectbox("Labels", list(kinds), chosen, kinds.__getitem__)


def _preprocessing_fields(like: StudyRecord | None) -> dict[str, Any]:
    text.hint("Match how the model was trained. What you leave empty comes from its own config.")
    own, seen = "The model's own", asdict(like.preprocessing) if like else {}
    left, right = st.columns(2)
    fits = {"crop": "Crop the centre", "squash": "Squash the whole photo"}

    def channels(
        column: DeltaGenerator, name: str, label: str, example: str, about: str = _SCALE
    ) -> list[str]:
        shown = ", ".join(map(str, seen.get(name) or ()))
        return column.text_input(label, shown, placeholder=example, help=about).replace(",", " ").split()

    fit = list(fits).index(seen["fit"]) if seen else None
    size = left.text_input(
        "Size in pixels",
        like.preprocessing.size_text if like else "",
        placeholder=own,
        help="A side, or height × width.",
    )
    sides = [int(side) if side.isdecimal() else side for side in re.split(r"[\s,x×]+", size.strip()) if side]
    values = seen | {
        "size": sides[0] if len(sides) == 1 else sides,
        "fit": right.selectbox("Fit", list(fits), fit, fits.__getitem__, placeholder=own),
        "mean": channels(left, "mean", "Mean", "0.485, 0.456, 0.406"),
        "std": channels(right, "std", "Standard deviation", "0.229, 0.224, 0.225"),
        "value_range": channels(
            left,
            "value_range",
            "Range of 16-bit images",
            "0, 4095",
            "The values that become black and white.",
        ),
    }
    return {name: value for name, value in values.items() if value}
