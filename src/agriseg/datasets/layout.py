"""What the files of a dataset folder are, and which belong together, going by their paths."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from agriseg.datasets.sample import Finding, Part
from agriseg.errors import InputError

type Role = Literal["image", "label", "nir", "preview"]
type Key = tuple[str, ...]

_PARTS: dict[str, Part] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_ROLE_WORDS: dict[Role, str] = {
    "preview": "visualization visualisation viz overlay preview segmentationclassvisualization "
    "segmentationobjectvisualization",
    "label": "mask label ann annot annotation gt groundtruth truth seg segmentation segmentationclass "
    "segmentationobject segmentationclasspng segmentationclassaug json txt",
    "nir": "nir",
    "image": "image img jpegimage pngimage rgb photo picture dir",
}
_ROLES = {form: role for role, words in _ROLE_WORDS.items() for w in words.split() for form in (w, f"{w}s")}
_MOST_NAMED = 5


@dataclass(frozen=True)
class File:
    """A file of a dataset. `folders` and `stem` are its path's words without those for its part and role."""

    path: Path
    name: str
    part: Part | None
    role: Role
    folders: Key
    stem: Key

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()


def words(text: str) -> Key:
    return tuple(re.findall(r"[^\W\d_]+|\d+", text.casefold()))


def list_files(root: Path) -> list[File]:
    """Every file below `root` that is not hidden."""
    return [describe(path, root) for path in _walk(root, set())]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    with os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: entry.name)
    for entry in entries:
        if entry.name.startswith((".", "__MACOSX")):
            continue
        if entry.is_dir():
            yield from _walk(Path(entry.path), seen | {folder.resolve()})
        else:
            yield Path(entry.path)


def describe(path: Path, root: Path) -> File:
    relative = path.relative_to(root)
    in_folders = [word for folder in relative.parent.parts for word in words(folder)]
    # Roboflow's random letters could spell a role.
    in_stem = words(re.sub(r"(?<=\.rf\.)[A-Za-z0-9]+", lambda code: code[0].encode().hex(), path.stem))
    by_folder = _roles_of_nearest_folder(relative)
    by_stem = {_ROLES[word] for word in (*in_stem[:1], *in_stem[-1:]) if word in _ROLES}
    # `a_mask.png` is a label wherever it lies, but `a_mask.jpg` in a folder of images is not.
    if by_folder and path.suffix.lower() in (".jpg", ".jpeg"):
        by_stem &= {"nir"}
    roles = by_folder - {"image"} or by_stem or {"image"}
    return File(
        path,
        relative.as_posix(),
        part_named(in_folders),
        next(role for role in _ROLE_WORDS if role in roles),
        tuple(word for word in in_folders if word not in _ROLES and word not in _PARTS),
        tuple(word for word in in_stem if word not in _ROLES),
    )


def _roles_of_nearest_folder(relative: Path) -> set[Role]:
    named = ({_ROLES[w] for w in words(folder) if w in _ROLES} for folder in reversed(relative.parent.parts))
    return next(filter(None, named), set())


def role_named(folder: str) -> Role | None:
    return next((_ROLES[word] for word in words(folder) if word in _ROLES), None)


def part_named(found: Iterable[str]) -> Part | None:
    return next((_PARTS[word] for word in found if word in _PARTS), None)


def pair(images: Sequence[File], others: Sequence[File]) -> dict[File, File]:
    """Give each image the file of its name among `others`, whose names may all share an added ending."""
    ending = _shared_ending(images, others)

    def stem(other: File) -> Key:
        return other.stem[: -len(ending)] if ending and other.stem[-len(ending) :] == ending else other.stem

    own, theirs = _index(images, lambda image: image.stem), _index(others, stem)
    mirrored = {image.folders for image in images} & {other.folders for other in others}
    pairs = {}
    for image in images:
        match = _nearest(image, theirs[image.stem, image.folders] or theirs[image.stem, None])
        # With day1/ and day2/ on both sides, day2's mask is not that of a namesake in day1.
        if match is None or len({image.folders, match.folders} & mirrored) == 2:
            continue
        if _nearest(match, own[image.stem, match.folders] or own[image.stem, None]) == image:
            pairs[image] = match
    return pairs


def _index(files: Sequence[File], stem: Callable[[File], Key]) -> dict[tuple[Key, Key | None], list[File]]:
    """Files by stem and folders, and by stem alone."""
    index: dict[tuple[Key, Key | None], list[File]] = defaultdict(list)
    for file in files:
        index[stem(file), file.folders].append(file)
        index[stem(file), None].append(file)
    return index


def _shared_ending(images: Sequence[File], others: Sequence[File]) -> Key:
    """The words that most of `others` add to an image's name."""
    stems = {image.stem for image in images}
    endings: Counter[Key] = Counter()
    for other in others:
        if lengths := [length for length in range(1, len(other.stem) + 1) if other.stem[:length] in stems]:
            endings[other.stem[max(lengths) :]] += 1
    return endings.most_common(1)[0][0] if endings else ()


def _nearest(file: File, candidates: Sequence[File]) -> File | None:
    """Of files with one name, that in the folder which corresponds to `file`'s."""

    def closeness(other: File) -> tuple[bool, bool, int, bool]:
        shared = len(set(other.folders) & set(file.folders))
        same_stem = other.path.stem == file.path.stem
        return other.part == file.part, other.folders == file.folders, shared, same_stem

    return closest(file, [other for other in candidates if share_part(other.part, file.part)], closeness)


def share_part(one: Part | None, other: Part | None) -> bool:
    return one == other or None in (one, other)


def closest(file: File, candidates: Sequence[File], closeness: Callable[[File], Any]) -> File | None:
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    ranked = sorted(candidates, key=closeness, reverse=True)
    if closeness(ranked[0]) == closeness(ranked[1]):
        raise InputError(
            f"{file.path}: both {ranked[0].name} and {ranked[1].name} go with this file. "
            "Move one of them out of the dataset."
        )
    return ranked[0]


def some_of(names: Iterable[object]) -> str:
    """The first few of a list, for a message."""
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - _MOST_NAMED} more" if len(listed) > _MOST_NAMED else ""
    return ", ".join(listed[:_MOST_NAMED]) + rest


def unpaired(images: Sequence[str], labels: Sequence[str]) -> list[Finding]:
    """Report files that are left out for want of a partner."""
    return [
        Finding("unpaired", f"Left out {len(names)} {what}: {some_of(names)}.")
        for names, what in ((images, "image(s) without labels"), (labels, "label(s) without an image"))
        if names
    ]
