"""Which of the model's outputs a class of photos stands for."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

from fieldmarks.analyses.predictions import Prediction, predict
from fieldmarks.models.outputs import readable
from fieldmarks.study.record import StudyRecord
from fieldmarks.study.study import Study
from fieldmarks.tasks.session import QUICK
from fieldmarks.tasks.task import task

VOTERS = 30


@dataclass(frozen=True)
class Target:
    """The output that a class is explained for, and what settled it."""

    output: int
    reason: Literal["chosen", "name", "folder order", "most predicted"]

    @property
    def is_guess(self) -> bool:
        return self.reason in ("folder order", "most predicted")

    @property
    def why(self) -> str:
        return {
            "chosen": "it was chosen",
            "name": "it has the class's name",
            "folder order": "the outputs are taken to follow the classes in alphabetical order",
            "most predicted": (
                "the class's name doesn't settle it, and the model predicts this one most often"
            ),
        }[self.reason]


def named_target(study: Study, label: str) -> Target | None:
    """If the user's choice or the names settle it."""
    if label in study.record.targets:
        return Target(study.record.targets[label], "chosen")
    outputs = study.record.outputs
    if len(found := outputs.matches(label)) == 1:
        return Target(found[0], "folder order" if outputs.source == "folders" else "name")
    return None


def voted_target(study: Study, label: str, predictions: dict[str, Prediction]) -> Target | None:
    """None until some of the class's photos have a prediction."""
    voters = (predictions[file] for file in study.catalogue.classes[label][:VOTERS] if file in predictions)
    votes = Counter(output for prediction in voters for output in prediction.outputs)
    candidates = study.record.outputs.matches(label) or sorted(votes)
    return Target(max(candidates, key=votes.__getitem__), "most predicted") if votes else None


@task("Predict the photos of {label}", QUICK)
def predict_voters(study: Study, label: str) -> dict[str, Prediction]:
    return predict(study, study.catalogue.classes[label][:VOTERS])


def choose_target(study: Study, label: str, output: int | None) -> None:
    """The class's accuracy and audit follow it. None takes the choice back."""

    def change(record: StudyRecord) -> StudyRecord:
        others = {other: chosen for other, chosen in record.targets.items() if other != label}
        return replace(record, targets=others if output is None else record.targets | {label: output})

    study.change(change)


def output_name(study: Study, output: int) -> str:
    """As pages and reports show it. It may be the name of a folder."""
    return readable(study.record.outputs.names[output])
