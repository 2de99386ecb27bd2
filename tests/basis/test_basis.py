import pytest
import torch
from safetensors.torch import save_file

from fieldmarks.basis.basis import Basis, load_basis
from fieldmarks.errors import FieldmarksError

BASIS = Basis(
    kind="uibe", directions=torch.tensor([[0.6, 0.8], [-0.8, 0.6]]), thresholds=torch.tensor([1.0, 2])
)


def test_distances_by_hand():
    distances = BASIS.distances(torch.tensor([5.0, 10]).view(1, 2, 1, 1).half())
    assert distances.flatten().tolist() == pytest.approx([10, 0], abs=1e-6)
    with pytest.raises(FieldmarksError, match="layer that it was learned for"):
        BASIS.distances(torch.ones(1, 3, 1, 1))


def test_round_trip_keeps_layer_and_names(tmp_path):
    path = tmp_path / "basis.safetensors"
    path.write_bytes(BASIS.named(layer="layer4", names=['a "rød", wing', ""]).to_bytes())
    loaded = load_basis(path)
    assert (loaded.kind, loaded.layer, loaded.names) == ("uibe", "layer4", ('a "rød", wing', ""))
    assert loaded.directions.equal(BASIS.directions) and loaded.thresholds.equal(BASIS.thresholds)


@pytest.mark.parametrize(
    ("tensors", "metadata", "message"),
    [
        ({}, {"format": "pt"}, "its format is 'pt'"),
        ({}, {"kind": "pca"}, "its kind is 'pca'"),
        ({}, {"kind": "natural"}, "marked natural"),
        ({}, {"names": '["one"]'}, "list of 2 texts"),
        ({}, {"names": "{"}, "not a usable basis"),
        ({"thresholds": torch.ones(3)}, {}, "do not fit"),
        ({"thresholds": torch.full((2,), torch.nan)}, {}, "not finite"),
        ({"directions": torch.ones(2, 2)}, {}, "not orthonormal"),
    ],
)
def test_refuses_a_faulty_file(tmp_path, tensors, metadata, message):
    tensors = {"directions": BASIS.directions, "thresholds": BASIS.thresholds} | tensors
    save_file(tensors, tmp_path / "basis", {"format": "fieldmarks-basis-1", "kind": "uibe"} | metadata)
    with pytest.raises(FieldmarksError, match=message):
        load_basis(tmp_path / "basis")


def test_refuses_other_and_missing_files(tmp_path):
    (tmp_path / "notes.txt").write_text("not a basis at all")
    for name in ("notes.txt", "missing"):
        with pytest.raises(FieldmarksError, match=name):
            load_basis(tmp_path / name)
