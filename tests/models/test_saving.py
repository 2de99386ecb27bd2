import pytest
import torch
import torchvision
from transformers import ViTConfig, ViTForImageClassification, ViTImageProcessor

from fieldmarks.models.classifier import Classifier
from fieldmarks.models.late_stage import LateStage
from fieldmarks.models.loading import load_module
from fieldmarks.models.saving import TRANSFORMER_FOLDER, WEIGHTS_FILE, copy_model, save_model
from fieldmarks.models.spec import ModelSpec
from support import architectures


def test_a_checkpoint_comes_back_with_its_own_keys_and_types(tmp_path):
    own = torchvision.models.resnet18()
    own.fc = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(512, 3))
    wrapped = torch.nn.DataParallel(own).half()
    torch.save({"state_dict": wrapped.state_dict(), "epoch": 3}, path := tmp_path / "best.pt")
    loaded = load_module(ModelSpec("torchvision/resnet18", str(path)))
    Classifier(loaded.module, (3, 32, 32)).module.fc.bias.fill_(2)
    save_model(loaded, tmp_path)
    copy_model(tmp_path / WEIGHTS_FILE, tmp_path / "new.pt")
    state = torch.load(tmp_path / "new.pt")
    assert {key: value.dtype for key, value in state.items()} == {
        key: value.dtype for key, value in wrapped.state_dict().items()
    }
    assert state["module.conv1.weight"].equal(own.conv1.weight)
    wrapped.load_state_dict(state)
    assert own.fc[1].bias.tolist() == [2, 2, 2]


def test_a_transformer_comes_back_as_a_folder(tmp_path):
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = ViTConfig(image_size=32, patch_size=8, id2label={0: "cat", 1: "dog"}, **sizes)
    ViTForImageClassification(config).save_pretrained(tmp_path / "own")
    ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path / "own")
    loaded = load_module(ModelSpec("", str(tmp_path / "own")))
    Classifier(loaded.module, (3, 32, 32)).module.classifier.bias.fill_(2)
    save_model(loaded, tmp_path)
    copy_model(tmp_path / TRANSFORMER_FOLDER, tmp_path / "new")
    again = ViTForImageClassification.from_pretrained(tmp_path / "new")
    assert again.config.id2label[1] == "dog" and again.classifier.bias.tolist() == [2, 2]
    assert load_module(ModelSpec("", str(tmp_path / "new"))).usual == loaded.usual


@pytest.mark.parametrize("kind", architectures.KINDS)
def test_the_late_stage_gives_the_models_logits_and_trains_only_its_own_weights(kind):
    module, shape = architectures.built(kind), (3, 32, 32)
    classifier, images = Classifier(module, shape), torch.randn(3, *shape)
    stage, expected = LateStage(classifier), classifier.logits(images)
    encoded = stage.encoded(images)
    for weight in stage.weights:
        weight.requires_grad_()
    logits = stage.logits(encoded)
    assert torch.allclose(logits, expected, atol=1e-3 * float(expected.abs().max()))
    logits.square().sum().backward()
    assert any(weight.grad is not None and weight.grad.any() for weight in stage.weights)
    stage.load([weight + 1 for weight in stage.weights])
    assert stage.encoded(images).equal(encoded) and not classifier.logits(images).equal(expected)
