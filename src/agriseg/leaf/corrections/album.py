"""A folder of photos with its results, kept up to date a photo at a time.

The results are those of `measure`, with the corrections applied. What each photo's figures were made from is
recorded, so figures that a new photo, scale, model or label file has outdated are never shown.
"""

import hashlib
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from agriseg.errors import InputError, ModelError
from agriseg.jobs.batch import Failure, Input, Progress, no_progress
from agriseg.jobs.outputs import whole
from agriseg.jobs.resume import file_stamp
from agriseg.leaf import results
from agriseg.leaf.corrections.editor import Editor
from agriseg.leaf.corrections.labels import LabelFile, label_path, label_paths
from agriseg.leaf.folder import RECORD, find_photos, write_record
from agriseg.leaf.measure import measure_leaves, record_photo
from agriseg.leaf.references import ScaleFinder, scale_finder
from agriseg.leaf.results import LeafMeasurements, MeasuredPhoto
from agriseg.models.model import BUNDLED, BUNDLED_FOLDER, load_model

_SETTINGS, _ENTRIES, _TABLES, _RUN = ".settings.json", ".photos", ".tables", ".run"


class Settings(BaseModel, frozen=True):
    """The options of `measure`. `model` is a bundled name, or a path from the album's `root`."""

    model: str = "leaf"
    dpi: float | None = None
    px_per_cm: float | None = None
    scale: str | None = None
    target: bool = False

    def scale_finder(self) -> ScaleFinder:
        return scale_finder(self.dpi, self.px_per_cm, self.scale)


class Entry(BaseModel, frozen=True):
    """A photo's figures, or else why it has none. `name` is its path from the album's folder."""

    name: str
    made_from: str
    labels_stamp: str = ""
    measured: MeasuredPhoto | None = None
    failure: str = ""
    is_corrected: bool = False
    is_checked: bool = False

    @property
    def figures(self) -> MeasuredPhoto | None:
        """A photo whose labels cannot be read stays `measured`, but has none."""
        return None if self.failure else self.measured


@dataclass(frozen=True)
class Contents:
    """Photos with current figures, those still to be measured, and those whose labels have changed since."""

    entries: list[Entry] = field(default_factory=list)
    waiting: list[Input] = field(default_factory=list)
    behind: list[Entry] = field(default_factory=list)


@dataclass(frozen=True)
class Album:
    """Photos in `folder`, LabelMe files in `labels`, results in `output`. Nothing in `skipped` is a photo."""

    root: Path
    folder: Path
    labels: Path
    output: Path
    skipped: Path

    @property
    def table(self) -> Path:
        return self.output / results.LEAVES_CSV

    def settings(self) -> Settings:
        try:
            return Settings.model_validate_json((self.output / _SETTINGS).read_bytes())
        except FileNotFoundError, ValidationError:
            return Settings()

    def contents(self) -> Contents:
        contents, options = Contents(), self._options(self.settings())
        for item in find_photos(self.folder, self.skipped):
            name = self.name_of(item.path)
            entry = self.entry(name)
            if (shown := name.encode(errors="replace").decode()) != name:
                failure = f"{shown}: its name is not valid text. Rename it."
                contents.entries.append(Entry(name=shown, made_from=_digest(name), failure=failure))
            elif entry is None or entry.made_from != _made_from(item, options) or self._lost_pictures(entry):
                contents.waiting.append(item)
            elif entry.labels_stamp != self._labels_stamp(entry.name):
                contents.behind.append(entry)
            else:
                contents.entries.append(entry)
        return contents

    def entry(self, name: str) -> Entry | None:
        try:
            return Entry.model_validate_json((self.output / _ENTRIES / f"{name}.json").read_bytes())
        except FileNotFoundError, ValidationError:
            return None

    def label_file(self, name: str) -> LabelFile:
        return LabelFile(label_path((self.labels / name).parent, self.folder / name), self.folder / name)

    def has_labels(self, name: str) -> bool:
        return any(path.exists() for path in self._label_paths(name))

    def edit(self, name: str) -> Editor:
        settings = self.settings()
        model = load_model(self._model_path(settings))
        return Editor(self.label_file(name), model, settings.scale_finder(), settings.target)

    def version(self, name: str) -> str:
        """Changes with anything that an open `Editor` of this photo has read."""
        return _digest(
            (self._options(self.settings()), file_stamp(self.folder / name), self._labels_stamp(name))
        )

    def measure(self, settings: Settings, progress: Progress = no_progress) -> None:
        """Bring every photo and the tables up to date. Corrected photos keep their outlines."""
        settings.scale_finder()  # Options that cannot work are refused before they are kept.
        load_model(self._model_path(settings))
        with whole(self.output / _SETTINGS) as draft:
            draft.write_text(settings.model_dump_json(), "utf-8")
        if waiting := self.contents().waiting:
            self._measure(waiting, settings, progress)
        behind = self.contents().behind
        for done, entry in enumerate(behind):
            progress("Applying your corrections", done / len(behind))
            try:
                self.publish(entry, self.edit(entry.name))
            except ModelError:
                raise
            except InputError as error:
                self._store(entry, labels_stamp=self._labels_stamp(entry.name), failure=str(error))
        self.write_tables()

    def publish(self, entry: Entry, editor: Editor) -> None:
        """Give a photo's figures, mask and preview the state of its `editor`."""
        if entry.measured is None:
            raise InputError(entry.failure)
        stamp, corrections = self._labels_stamp(entry.name), editor.corrections
        name = PurePosixPath(entry.measured.mask).relative_to(results.MASKS).with_suffix("")
        item = Input(self.folder / entry.name, name)
        measured = record_photo(
            item, editor.photo, editor.pyramid, editor.survey(), editor.scale, self.output
        )
        self._store(
            entry,
            measured=measured,
            labels_stamp=stamp,
            failure="",
            is_corrected=corrections.leaves is not None,
            is_checked=corrections.is_checked,
        )

    def require_tables(self) -> None:
        self.write_tables()
        if not self.table.exists():
            raise InputError(
                "Some photos are not measured yet, or have changed or lost their results. Measure them first."
            )

    def write_tables(self) -> None:
        """Bring `leaves.csv`, `photos.csv` and the report up to date. While a photo is due, they go."""
        with FileLock(self.output / f"{_TABLES}.lock"):  # Pages and jobs ask for them from several processes.
            self._write_tables()

    def _write_tables(self) -> None:
        contents, marker = self.contents(), self.output / _TABLES
        if contents.waiting or contents.behind:
            for name in (results.LEAVES_CSV, results.PHOTOS_CSV, results.REPORT):
                (self.output / name).unlink(missing_ok=True)
            return
        entries = contents.entries
        state = _digest([(entry.made_from, entry.labels_stamp) for entry in entries])
        if self.table.exists() and marker.exists() and marker.read_text("ascii") == state:
            return
        photos = [
            replace(entry.figures, source=self.folder / entry.name) for entry in entries if entry.figures
        ]
        failures = [Failure(self.folder / entry.name, entry.failure) for entry in entries if entry.failure]
        model = Path(self.settings().model).stem
        with whole(self.output) as draft:
            draft.mkdir()
            results.write_leaves_csv(draft / results.LEAVES_CSV, photos)
            results.write_photos_csv(draft / results.PHOTOS_CSV, photos)
            results.write_report(draft / results.REPORT, LeafMeasurements(draft, photos, failures), model)
            write_record(draft, photos)
            (draft / _TABLES).write_text(state, "ascii")

    def _measure(self, items: Sequence[Input], settings: Settings, progress: Progress) -> None:
        """A run that is cut off stays in its hidden folder, where `measure` takes it up again."""
        options, scratch = self._options(settings), self.output / _RUN
        made_from = [_made_from(item, options) for item in items]
        if (scratch / RECORD).exists():
            shutil.rmtree(scratch)
        run = self._run(items, scratch, settings, progress)
        photos = {photo.source: photo for photo in run.photos}
        failures = {failure.path: failure.message for failure in run.failures}
        for item, source in zip(items, made_from, strict=True):
            measured = self._adopt(photos[item.path], item, scratch) if item.path in photos else None
            entry = Entry(name=self.name_of(item.path), made_from=source)
            self._store(entry, measured=measured, failure=failures.get(item.path, ""))
        shutil.rmtree(scratch, ignore_errors=True)

    def _run(
        self, items: Sequence[Input], output: Path, settings: Settings, progress: Progress
    ) -> LeafMeasurements:
        paths = [item.path for item in items]
        try:
            return measure_leaves(
                paths,
                output,
                model=self._model_path(settings),
                progress=lambda _, share: progress("Measuring", share),
                **settings.model_dump(exclude={"model"}),
            )
        except InputError as error:
            # `measure` refuses a run without a good photo, but an album may have others.
            lines, failures = str(error).splitlines(), []
            for path, text in zip(paths, map(str, paths), strict=True):
                failures.append(Failure(path, next((line for line in lines if text in line), "")))
            if not all(failure.message for failure in failures):
                raise
            return LeafMeasurements(output, [], failures)

    def _adopt(self, photo: MeasuredPhoto, item: Input, run: Path) -> MeasuredPhoto:
        """Move a photo's files from a run of some photos to the names that a run of all would give them."""
        mask, preview = f"{results.MASKS}/{item.name}.png", f"{results.PREVIEWS}/{item.name}.jpg"
        for old, new in ((photo.mask, mask), (photo.preview, preview)):
            (self.output / new).parent.mkdir(parents=True, exist_ok=True)
            (run / old).replace(self.output / new)
        return replace(photo, photo=str(item.name.with_name(item.path.name)), mask=mask, preview=preview)

    def _store(self, entry: Entry, **changes: object) -> None:
        with whole(self.output / _ENTRIES / f"{entry.name}.json") as draft:
            draft.write_text(entry.model_copy(update=changes).model_dump_json(), "utf-8")

    def name_of(self, photo: Path) -> str:
        return photo.relative_to(self.folder).as_posix()

    def _lost_pictures(self, entry: Entry) -> bool:
        pictures = (entry.measured.mask, entry.measured.preview) if entry.measured else ()
        return not all((self.output / picture).exists() for picture in pictures)

    def _model_path(self, settings: Settings) -> Path:
        name = settings.model
        return BUNDLED_FOLDER / f"{name}.agriseg" if name in BUNDLED else self.root / name

    def _options(self, settings: Settings) -> str:
        return _digest((settings.model_dump_json(), file_stamp(self._model_path(settings))))

    def _labels_stamp(self, name: str) -> str:
        return _digest(list(map(file_stamp, self._label_paths(name)))) if self.has_labels(name) else ""

    def _label_paths(self, name: str) -> tuple[Path, Path]:
        return label_paths((self.labels / name).parent, self.folder / name)


def _made_from(item: Input, options: str) -> str:
    return _digest((str(item.name), file_stamp(item.path), options))


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
