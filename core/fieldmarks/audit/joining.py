"""One cause is one finding."""

from dataclasses import replace

from fieldmarks.audit.findings import SHORTCUTS, Finding, shared_files

SAME_PHOTOS = 0.6  # the Jaccard index from which two findings are about the same photos
FROM_ONE_CLASS = 0.75  # of the photos that a background turns


def without_echoes(findings: list[Finding], photos: int) -> list[Finding]:
    """Without those that only repeat a stronger one. `photos` is how many the study has."""
    shortcuts = [finding for finding in findings if finding.kind in SHORTCUTS]
    return [
        _beside(finding, shortcuts)
        for finding in findings
        if finding.kind not in SHORTCUTS
        or not any(_echoes(finding, one, photos) and _outranks(one, finding, photos) for one in shortcuts)
    ]


def _beside(finding: Finding, shortcuts: list[Finding]) -> Finding:
    """Photos that only lack their class's usual style look foreign to it, whatever they show."""
    for other in shortcuts if finding.kind == "labels" and finding.level == "problem" else ():
        is_style = other.kind in ("whole-image", "source") and finding.label in other.labels
        if is_style and 3 * len(finding.photos.keys() & other.photos.keys()) <= len(finding.photos):
            return replace(
                finding, level="look", text=f"{finding.text} Or do they only lack its usual style?"
            )
    return finding


def _echoes(finding: Finding, other: Finding, photos: int) -> bool:
    if other.labels == finding.labels:
        # A dark class also has little colour, and a green background is a green cast. But a background
        # has been tested beyond the class's style, so the style stands beside it unless it does far less.
        is_outdone = other.kind == "whole-image" or (
            other.kind == "background" and 2 * finding.weight < other.weight
        )
        is_outdone |= other.kind == "source" and finding.level == "look"
        is_alike = shared_files(finding.files, other.files) >= SAME_PHOTOS / 2
        return finding.kind == "whole-image" and is_outdone and is_alike
    if finding.kind == "background" and other.level == "problem":
        # New surroundings also take away the cue that an object's own class is known by.
        return sum(label in other.labels for label in finding.turned) > FROM_ONE_CLASS * len(finding.turned)
    # Among two classes, each is what the other is not.
    is_the_rest = len(finding.photos) + len(other.photos) > 0.9 * photos
    return (
        finding.kind == other.kind != "mark"
        and is_the_rest
        and shared_files(finding.files, other.files) < 0.1
    )


def _outranks(finding: Finding, other: Finding, photos: int) -> bool:
    """If two classes' surroundings turn each other's objects, the cue is those that are always the same."""
    is_mutual = finding.kind == other.kind == "background" and finding.level == other.level
    if is_mutual and finding.labels != other.labels and _echoes(finding, other, photos):
        return (finding.sameness, finding.id) > (other.sameness, other.id)
    return _strength(finding) > _strength(other)


def _strength(finding: Finding) -> tuple[bool, float, str]:
    return finding.level == "problem", finding.weight, finding.id


def joined_across_classes(findings: list[Finding]) -> list[Finding]:
    """A cue in several classes is the finding of the class that depends on it most."""
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: finding.rank):
        for number, known in enumerate(kept if finding.kind in SHORTCUTS else ()):
            if (
                known.kind == finding.kind
                and shared_files(known.files, finding.files) >= SAME_PHOTOS
                and not {*known.labels} & {*finding.labels}
            ):
                kept[number] = replace(known, labels=known.labels + finding.labels)
                break
        else:
            kept.append(finding)
    return kept
