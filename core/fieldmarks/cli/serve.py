"""Starting the dashboard."""

import os
from argparse import Namespace
from pathlib import Path

from fieldmarks.errors import FieldmarksError
from fieldmarks.models.spec import is_factory, is_hub_name
from fieldmarks.paths import app_script
from fieldmarks.sharing import Sharing, is_loopback


def serve(arguments: Namespace) -> int:
    """The options become the environment variables that `streamlit run app.py` reads too."""
    for model in arguments.model or ():
        if not (is_factory(model) or is_hub_name(model)):
            raise FieldmarksError(
                f"--model takes module:factory or a Hugging Face name here, not {model!r}. Other "
                "models are chosen in the browser."
            )
    for folder in arguments.folder or ():
        if not Path(folder).is_dir():
            raise FieldmarksError(f"There is no folder {folder}.")
    settings = {
        "FIELDMARKS_MODELS": ",".join(arguments.model or ()),
        "FIELDMARKS_DEVICE": arguments.device,
        "FIELDMARKS_WORKERS": arguments.workers,
        "FIELDMARKS_FOLDERS": os.pathsep.join(arguments.folder or ()),
        "FIELDMARKS_ALLOWED_USERS": ",".join(arguments.user or ()),
        "FIELDMARKS_OPEN_TO_ALL": arguments.open_to_all,
        "FIELDMARKS_READ_ONLY": arguments.read_only,
        "STREAMLIT_SERVER_ADDRESS": arguments.host,
        "STREAMLIT_SERVER_PORT": arguments.port,
        "STREAMLIT_SERVER_BASE_URL_PATH": arguments.base_path,
    }
    os.environ.update({name: str(value) for name, value in settings.items() if value})
    if arguments.host and not is_loopback(arguments.host) and not Sharing.current().is_shared:
        raise FieldmarksError(
            f"Others can reach {arguments.host}, so say who may come in: set FIELDMARKS_PASSWORD, "
            "list people with --user, or pass --open-to-all."
        )

    from fieldmarks.ui.server import run

    run(app_script())
    return 0
