import subprocess
import sys
from pathlib import Path

import pytest

import fieldmarks
from fieldmarks.basis.settings import BasisSettings
from fieldmarks.errors import FieldmarksError


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("margin", -1),
        ("sparsity", float("nan")),
        ("batch_size", 0),
        ("seed", 1.5),
        ("sharpening", 1),
        ("coverage", "1"),
    ],
)
def test_refuses_bad_values_by_name(name, value):
    with pytest.raises(FieldmarksError, match=name):
        BasisSettings(**{name: value})


def test_imports_without_torch():
    code = "import sys, fieldmarks.basis.settings; sys.exit('torch' in sys.modules)"
    assert (
        subprocess.run([sys.executable, "-c", code], cwd=Path(fieldmarks.__file__).parents[1]).returncode == 0
    )
