"""Taking a basis from a file into a study."""

from pathlib import Path

from fieldmarks.analyses.bases.streams import basis_layers
from fieldmarks.errors import FieldmarksError
from fieldmarks.sharing import require_in_bounds
from fieldmarks.storage.files import digest, file_digest
from fieldmarks.study.bases import Bases, find_bases, model_marks, publish, save_basis
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import QUICK
from fieldmarks.tasks.task import task


@task("Import a basis", QUICK)
def import_basis(study: Study, path: str) -> Bases:
    require_in_bounds(Path(path))
    id = digest(file_digest(Path(path)))[:12]
    if found := find_bases(study, id):
        return found
    study.session.require_computing()

    from fieldmarks.basis.basis import load_basis

    basis, layers = load_basis(Path(path)), basis_layers(study)
    if basis.model and not {*basis.model} & {*model_marks(study)}:
        raise FieldmarksError(
            "This basis was learned for another model, so its detectors and their names would mean something "
            "else here. Learn a basis for this model instead."
        )
    layer = layers.find(basis.layer or None)
    if (channels := layers.shapes[layer][0]) != len(basis):
        raise FieldmarksError(
            f"The basis has {len(basis)} detectors, but {layer} has {channels} channels in this model."
        )
    save_basis(study, id, basis.named(layer=layer))
    names = {detector: name for detector, name in enumerate(basis.names) if name}
    bases = Bases(
        id, layer, len(basis), [basis.kind], names={basis.kind: names}, knows_its_model=bool(basis.model)
    )
    return publish(study, bases)
