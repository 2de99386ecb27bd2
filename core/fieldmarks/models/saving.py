"""Writing a model so that it loads wherever its original did."""

import shutil
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

from fieldmarks.images.staging import staged
from fieldmarks.models.checkpoints import StateDict, read_checkpoint
from fieldmarks.models.loading import LoadedModule
from fieldmarks.models.matching import module_keys
from fieldmarks.storage.files import replacing

WEIGHTS_FILE, TRANSFORMER_FOLDER = "model.safetensors", "model"
TORCH_SUFFIXES = (".pt", ".pth", ".bin", ".ckpt")


def save_model(loaded: LoadedModule, folder: Path) -> None:
    """As `WEIGHTS_FILE`, or as `TRANSFORMER_FOLDER` if it came from the hub or from such a folder."""
    if not loaded.is_saved_transformer:
        save_file(original_form(loaded), folder / WEIGHTS_FILE)
        return
    from transformers import AutoImageProcessor

    module: Any = loaded.module.cpu()
    for weight in module.parameters():
        weight.data = weight.data.contiguous()
    module.save_pretrained(folder / TRANSFORMER_FOLDER)
    if loaded.usual:
        processor = AutoImageProcessor.from_pretrained(module.name_or_path, trust_remote_code=False)
        processor.save_pretrained(folder / TRANSFORMER_FOLDER)


def original_form(loaded: LoadedModule) -> StateDict:
    """The module's weights under its checkpoint's keys and in its types, with whatever else that held."""
    own = {key: value for key, value in loaded.module.state_dict().items() if torch.is_tensor(value)}
    if loaded.spec.weights:
        state = read_checkpoint(Path(loaded.spec.weights))[0]
        own = state | {
            key: own[name].to(state[key].dtype) for key, name in module_keys(loaded.module, state).items()
        }
    return {
        key: value.detach().cpu().clone(memory_format=torch.contiguous_format) for key, value in own.items()
    }


def copy_model(saved: Path, target: Path) -> None:
    """The target's suffix chooses the format. Without one, a transformer's folder is copied whole."""
    source = saved / WEIGHTS_FILE if saved.is_dir() else saved
    if saved.is_dir() and target.suffix not in (".safetensors", *TORCH_SUFFIXES):
        with staged(target) as stage:
            shutil.copytree(saved, stage, dirs_exist_ok=True)
        return
    with replacing(target, durable=True) as file:
        if target.suffix in TORCH_SUFFIXES:
            torch.save(read_checkpoint(source)[0], file)
        else:
            with source.open("rb") as content:
                shutil.copyfileobj(content, file)
