"""The demo's study."""

from dataclasses import replace

from filelock import FileLock

from fieldmarks import demo
from fieldmarks.images.staging import staged
from fieldmarks.models.spec import DEMO
from fieldmarks.paths import home_folder
from fieldmarks.study.opening import Setup, open_study
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import QUICK, Progress, Session
from fieldmarks.tasks.task import task


@task("Open the demo", QUICK)
def open_demo(session: Session, retrained: bool = False) -> Study:
    """The drawn birds, with the model that learned a shortcut or the one retrained without it."""
    folder = home_folder() / "demo" / f"version-{demo.VERSION}"
    if not folder.exists():
        session.require_computing()
        session.report(Progress("Drawing the birds", 0, 1))
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(f".{folder.name}.lock")):
            if not folder.exists():
                with staged(folder) as stage:
                    demo.write_demo(stage)
    if not (folder / "images" / demo.MISFILED[-1]).exists():  # as 0.1.0 left it, with its study's notes
        session.require_computing()
        demo.write_misfiled(folder)
    setup = Setup(
        images=str(folder / "images"),
        model=DEMO,
        weights=str(demo.RETRAINED_WEIGHTS if retrained else demo.WEIGHTS),
        class_names=[species.name for species in demo.SPECIES],
        title="Demo birds, retrained" if retrained else "Demo birds",
    )
    study = open_study.function(session, setup)  # within this task's job
    if study.record.annotations is None:
        study.change(lambda record: replace(record, annotations=str(folder / "annotations.json")))
    return study
