import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data() -> Path:
    folder = os.environ.get("FIELDMARKS_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real photos: set FIELDMARKS_TEST_DATA")
    return Path(folder).resolve()
