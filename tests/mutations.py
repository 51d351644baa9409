"""Seeded damage to files: in their bytes, their words and numbers, or their JSON structure."""

import json
import re

NUMBERS = [
    *("0", "-1", "1", "2", "255", "256", "0.5", "-0.0", "1e-320", "1e308", "1e999", "NaN", "-Infinity"),
    *("65536", "999999", str(2**31), str(2**63), "9" * 400, "9" * 5000),
]
WORDS = [
    *(
        "",
        " ",
        "\0",
        "\n",
        ",",
        ";",
        '"',
        "..",
        "../x",
        "/",
        "C:\\x",
        "{",
        "{x}",
        "[",
        "(",
        "*",
        "<b>",
        "&",
        "=1",
    ),
    *("é", "叶", "²", "٣", "\u2028", "\ufeff", "x" * 300, "background", "nir", "0001-01-01T00:00+14:00"),
]
VALUES = [
    *(None, True, [], {}, [[]], [None], [0, 0], [[0, 0]], {"a": 1}, [{}], "\ud800", "1", *WORDS),
    *(json.loads(number) for number in NUMBERS[:-1]),
]
_DEEP = b"[" * 5000


def mutate(content, random):
    """`content` with one to three changes."""
    for _ in range(random.choice([1, 1, 1, 2, 3])):
        is_text = b"\0" not in content
        content = random.choice([_in_bytes, *[_in_words, _in_structure, _in_structure] * is_text])(
            content, random
        )
    return content


def _in_bytes(content, random):
    # Headers lie at a file's ends, and are where most parsing happens.
    reach = random.randint(0, min(len(content), random.choice([300, len(content)])))
    start = random.choice([reach, len(content) - reach])
    size = random.choice([1, 1, 1, 2, 4, 16])
    old = content[start : start + size]
    new = random.choice([random.randbytes(size), bytes(size), b"\xff" * size, b"\x0e", old * 2, b"", _DEEP])
    return content[:start] + (new + content[start + size :] if random.random() < 0.95 else b"")


def _in_words(content, random):
    words = list(re.finditer(rb"[-\w.]+", content))
    if not words:
        return content
    word = random.choice(words)
    new = random.choice(
        [random.choice(NUMBERS).encode(), random.choice(WORDS).encode(), random.choice(words)[0]]
    )
    if random.random() < 0.2:
        return content.replace(word[0], new)
    return content[: word.start()] + new + content[word.end() :]


def _in_structure(content, random):
    try:
        root = json.loads(content)
    except ValueError, RecursionError:
        return _in_words(content, random)
    holder, key = (document := [root]), 0
    while isinstance(node := holder[key], list | dict) and node and random.random() < 0.9:
        holder, key = node, random.choice(list(node) if isinstance(node, dict) else range(len(node)))
    if holder is not document and random.random() < 0.2:
        del holder[key]
    else:
        holder[key] = random.choice(VALUES)
    return json.dumps(document[0]).encode()
