"""Band names: the canonical ones, their aliases, and the orders that known cameras write."""

import re
from collections.abc import Sequence

from agriseg.errors import InputError

VISIBLE = frozenset({"red", "green", "blue"})
RGB = ("red", "green", "blue")
ALPHA = "alpha"
UNUSED = "-"
"""Stands for a band that is to be left out."""

_ALIASES = {
    "red": ("r",),
    "green": ("g", "gre"),
    "blue": ("b", "blu"),
    "nir": ("n", "ir", "nearir", "nearinfrared", "infrared"),
    "rededge": ("re", "reg", "edge"),
    "thermal": ("lwir", "tir", "thermalir"),
    "pan": ("panchro", "panchromatic"),
    "coastal": ("coastalblue",),
    "yellow": (),
    ALPHA: ("a", "mask", "transparency"),
    UNUSED: ("", "skip", "none", "unused"),
}
_CANONICAL = {alias: name for name, aliases in _ALIASES.items() for alias in (name, *aliases)}
_SENTINEL_2 = {"b02": "blue", "b03": "green", "b04": "red", "b05": "rededge", "b08": "nir"}
_WAVELENGTHS_NM = {
    "blue": range(445, 500),
    "green": range(535, 580),
    "red": range(630, 690),
    "rededge": range(700, 745),
    "nir": range(770, 900),
}

SENSORS: dict[str, tuple[tuple[str, ...], ...]] = {
    "rgb": (RGB,),
    "naip": ((*RGB, "nir"),),
    "cir": (("nir", "red", "green"),),
    "micasense": (
        ("blue", "green", "red", "rededge", "nir"),
        ("blue", "green", "red", "rededge", "nir", "thermal"),
    ),
    "odm": ((*RGB, "nir"), (*RGB, "nir", "rededge"), (*RGB, "nir", "rededge", "thermal")),
    "p4-multispectral": (("blue", "green", "red", "rededge", "nir"),),
    "mavic-3m": (("green", "red", "rededge", "nir"),),
    "mavic-3m-odm": (("red", "green", "nir", "rededge"),),
    "sequoia": (("green", "red", "rededge", "nir"),),
    "planetscope": (
        ("blue", "green", "red", "nir"),
        ("coastal", "blue", UNUSED, "green", "yellow", "red", "rededge", "nir"),
    ),
    "sentinel-2": (("blue", "green", "red", "nir"),),
}
"""Each preset's band orders, without alpha."""


def _plain(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def in_order(names: Sequence[str] | None) -> tuple[str, ...] | None:
    """Names as Python's callers give them: in a list, or in one text as on the command line."""
    return None if names is None else tuple(names.split(",") if isinstance(names, str) else names)


def band_names(names: Sequence[str]) -> tuple[str, ...]:
    """Spell a user's band names the canonical way. A name that is not known, such as `height`, is kept."""
    canonical = tuple(
        _CANONICAL.get(_plain(name)) or _SENTINEL_2.get(_plain(name)) or name.strip().casefold()
        for name in names
    )
    for name in canonical:
        if name != UNUSED and canonical.count(name) > 1:
            raise InputError(
                f"The band {name} is named twice in {','.join(names)}. Write {UNUSED} to leave one out."
            )
    return canonical


def described_bands(descriptions: Sequence[str | None]) -> list[str | None]:
    """Recognise descriptions such as `NIR`, `Red edge`, `668 nm` or `B04`; None where one names no band."""
    plain = [_plain(description or "") for description in descriptions]
    if plain[0] in ("b1", "b01") and "b8a" not in plain:
        return [None] * len(plain)  # These only count the bands.
    return [
        _SENTINEL_2.get(text[:3]) or _described_band(text) or _band_at_wavelength(description or "")
        for text, description in zip(plain, descriptions, strict=True)
    ]


def _band_at_wavelength(description: str) -> str | None:
    found = re.search(r"(?<![\d.])(\d{3})(\.\d+)? ?nm", description, re.IGNORECASE)
    return next((name for name, span in _WAVELENGTHS_NM.items() if found and int(found[1]) in span), None)


def _described_band(text: str) -> str | None:
    word = re.sub(r"\d+(nm)?|band|(surface)?reflectance|channel", "", text)
    if len(word) < 2 and word != text:
        return None  # "B4" is a number, not blue.
    name = _CANONICAL.get(word)
    return None if name == UNUSED else name


def sensor_name(sensor: str) -> str:
    """The key of SENSORS that a user means, however they space or capitalise it."""
    for name in SENSORS:
        if _plain(name) == _plain(sensor):
            return name
    raise InputError(
        f"There is no sensor preset {sensor!r}. Choose from {', '.join(SENSORS)}, or pass --bands."
    )


def display_bands(bands: Sequence[str]) -> tuple[str, ...]:
    """The bands to show as red, green and blue. In false colour NIR takes green, so plants stay green."""
    if set(bands) >= VISIBLE:
        return RGB
    others = [band for band in (*RGB, *bands) if band in bands and band != "nir"] or ["nir"]
    others = list(dict.fromkeys(others))
    return others[0], "nir" if "nir" in bands else others[len(others) > 1], others[min(1, len(others) - 1)]
