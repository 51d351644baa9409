"""The user's table of photos, or of plants and their treatments."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from agriseg.datasets.layout import some_of
from agriseg.errors import InputError
from agriseg.leaf.growth.facts import Facts, canonical, facts_in_rows
from agriseg.leaf.growth.names import with_slashes, without_ending
from agriseg.leaf.growth.table import Table


def facts_by_photo(metadata: Table, photos: Collection[str]) -> dict[str, Facts]:
    """A table may name a photo with or without its ending, and with fewer or more of its folders."""
    if not any(photos):
        raise InputError(
            f"{metadata.path}: it lists photos, but the leaves name none. Delete its photo column."
        )
    paths = [name and with_slashes(name) for name in metadata.texts("photo")]
    rows = _by_name(metadata, "photo", paths, facts_in_rows(metadata))
    longer = defaultdict(list)
    for name in rows:
        for tail in _tails(name)[1:]:
            longer[tail].append(name)
    found = {}
    for photo in filter(None, photos):
        path = canonical(with_slashes(photo))
        forms = [form for tail in _tails(path) for form in (tail, without_ending(tail))]
        names = [form for form in forms if form in rows][:1] or longer[path] or longer[without_ending(path)]
        if len({rows[name] for name in names}) > 1:
            raise InputError(
                f"{metadata.path}: {photo} could be any of {some_of(names)}. Keep only the row that is meant."
            )
        if names:
            found[photo] = rows[names[0]]
    if not found:
        raise InputError(
            f"{metadata.path}: it names none of the photos, such as {min(photos)}. Use their names."
        )
    return found


def treatments_by_plant(metadata: Table, plants: Iterable[str]) -> dict[str, str]:
    """`3` in a table stands for `plant03` in a file name."""
    if "plant" not in metadata.columns or "treatment" not in metadata.columns:
        raise InputError(f"{metadata.path}: it needs a photo column, or else plant and treatment columns.")
    treatments = [Facts(treatment=name) for name in metadata.names("treatment")]
    rows = _by_name(metadata, "plant", metadata.names("plant"), treatments)
    found = {}
    for plant in dict.fromkeys(plants):
        name = canonical(plant)
        row = rows.get(name) or rows.get(re.sub(r"^(plant|pot)[-_ ]?", "", name))
        if row is None:
            raise InputError(f"{metadata.path}: the plant {plant} is not in it. Add a row for it.")
        found[plant] = row.treatment
    return found


def _tails(path: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _by_name(table: Table, column: str, names: Sequence[str], facts: Sequence[Facts]) -> dict[str, Facts]:
    rows: dict[str, Facts] = {}
    for row, (name, said) in enumerate(zip(names, facts, strict=True)):
        if name and rows.setdefault(canonical(name), said) != said:
            raise table.error(row, f"the {column} {name} is listed twice, differently. Keep one row.")
    return rows
