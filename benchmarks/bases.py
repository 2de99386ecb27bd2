"""S1, S2 and S3 of the three bases over three seeds, at the default settings.

python benchmarks/bases.py IMAGE_FOLDER ANNOTATIONS [MODEL [SEEDS]]
"""

import sys
import time

import numpy as np

import fieldmarks
from fieldmarks.tasks.session import Progress


class StageTimes(dict):
    last: tuple[str, float] = ("", 0.0)

    def __call__(self, progress: Progress) -> None:
        now, (stage, then) = time.perf_counter(), self.last
        if stage:
            self[stage] = self.get(stage, 0) + now - then
        self.last = (progress.stage, now)


def main(images: str, annotations: str, model: str = "timm/resnet18.tv_in1k", seeds: str = "3") -> None:
    runs = []
    for seed in range(int(seeds)):
        times = StageTimes()
        study = fieldmarks.open_study(model, images, annotations=annotations, progress=times.__call__)
        scores = study.learn_bases(settings=fieldmarks.BasisSettings(seed=seed)).labelling().scores
        runs.append([(score.s1, score.s2, score.s3) for score in scores.values()])
        print(
            f"seed {seed}:",
            np.round(runs[-1], 3).tolist(),
            {stage: f"{spent:.0f} s" for stage, spent in times.items()},
            flush=True,
        )
    natural, plain, full = means = np.mean(runs, 0)
    for kind, (s1, s2, s3) in zip(scores, means, strict=True):
        print(f"{kind:9} S1 {s1:6.2f}  S2 {s2:5.2f}  S3 {s3:.4f}")
    print(
        f"S2 is {full[1] / natural[1]:.2f}× natural and {full[1] / plain[1]:.2f}× UIBE; S1 is "
        f"{full[0] / natural[0]:.2f}× natural"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
