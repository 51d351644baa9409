"""Tables from stored results that are written out here as plain JSON, as format 1 has them."""

import csv
import json

import numpy as np
import pytest
from markdown_it import MarkdownIt

import agriseg
from agriseg.errors import InputError
from agriseg.studies.gaps import find_gaps
from agriseg.studies.results import read_results

RUN = {
    "settings": {"steps": 400, "recipe": {"batch": 8}},
    "agriseg_version": "0.1.0",
    "initial_weights": "random",
    "parameters": 1_500_000,
    "gmac": 2.5,
    "seconds": 120,
    "curves": {"loss": [[200, 0.9], [400, 0.5]], "miou": [[400, 0.7]]},
}


def store(folder, errors, classes=("soil", "crop"), **index):
    """`errors` gives, for each network, seed and group, how many of each class's 1,000 pixels are wrong."""

    def write(name, **fields):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps({"format_version": 1} | fields), "utf-8")

    networks = []
    for number, (name, seeds) in enumerate(errors.items()):
        networks.append({"name": name, "runs": {seed: f"n{number}-{seed}" for seed in range(len(seeds))}})
        for run, wrong in zip(networks[-1]["runs"].values(), np.array(seeds).tolist(), strict=True):
            groups = {group: [[1000 - n, n], [n, 1000 - n]] for group, n in enumerate(wrong)}
            outlines = {group: [[1000 - n, 1000]] * 2 for group, n in enumerate(wrong)}
            write(f"runs/{run}/run.json", **RUN)
            write(f"runs/{run}/scores-abc.json", classes=classes, groups=groups, outlines=outlines)
    settings = {
        "title": "T",
        "reference": next(iter(errors)),
        "seed_test": "welch",
        "alpha": 0.05,
        "split": "S",
    }
    tests = [{"name": "test", "digest": "abc", "images": len(wrong)}]
    write("study.json", **settings | index, classes=classes, tests=tests, networks=networks)
    return folder


def by_seed(groups, seeds=(0, 1, 2)):
    return np.add.outer(seeds, groups)


def verdicts(folder):
    return {gap.network: gap.verdict for gap in find_gaps(read_results(folder)) if gap.metric == "miou"}


def test_a_gap_must_hold_over_seeds_and_over_fields(tmp_path):
    errors = {
        "reference": by_seed([200] * 6),
        "fewer errors": by_seed([100] * 6),
        "more errors": by_seed([300] * 6),
        "one lucky seed": by_seed([200] * 6, (-150, 1, 2)),
        "one lucky field": by_seed([0, 210, 210, 210, 210, 210]),
        "one seed": by_seed([100] * 6, [0]),
    }
    assert list(verdicts(store(tmp_path, errors)).values()) == [
        *("better", "worse", "within noise", "within noise", "unknown")
    ]


def test_bonferroni_counts_the_other_networks(tmp_path):
    errors = {"reference": by_seed([200] * 2), "close": by_seed([197] * 2)}
    assert verdicts(store(tmp_path, errors))["close"] == "better on these images"
    assert (
        verdicts(store(tmp_path, errors | dict.fromkeys("abc", errors["close"])))["close"] == "within noise"
    )


def test_resampling_like_groups_gives_the_plain_scores(tmp_path):
    scored = read_results(store(tmp_path, {"a": by_seed([200] * 5, (0, 90))})).networks["a"].tests["test"]
    for metric in ("miou", "mean_f1", "boundary_f1"):
        assert scored.resampled[metric] == pytest.approx(scored.spread(metric).mean)


def test_every_format_holds_the_numbers_and_keeps_text_as_text(tmp_path):
    odd = r"=<b>a|b</b> *_[$\x^{2}$]--&50%#"
    errors = {odd: by_seed([200] * 5, (0, 50)), "_plain": by_seed([100] * 5, (0, 1))}
    agriseg.compare(store(tmp_path, errors, ("soil", odd), title=odd, notes=[f"{odd}\n{odd}"]))
    files = {path.name: path.read_text("utf-8") for path in tmp_path.glob("*.*") if path.suffix != ".pdf"}
    assert all("63.33 ± 4.71" in files[name] for name in ("tables.md", "report.html"))  # IoUs of 2/3 and 3/5

    shown = MarkdownIt().enable("table").render(files["tables.md"])
    escaped = odd.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    assert f"<td>{escaped}</td>" in shown and f"<td>{escaped}</td>" in files["report.html"]
    assert "<b>" not in shown + files["report.html"] + files["seeds.svg"]
    assert "_plain" in files["curves.svg"]
    assert (
        r"=\textless{}b\textgreater{}a\textbar{}b\textless{}/b\textgreater{} {*}\_{[}\$\textbackslash{}x"
        r"\textasciicircum{}\{2\}\${]}-{}-\&50\%\# & 2 & 63.33 $\pm$ 4.71 &"
    ) in files["tables.tex"]
    first = next(csv.DictReader(files["summary.csv"].splitlines()))
    assert (first["network"], first["metric"]) == (f"'{odd}", "miou")
    assert float(first["mean"]) == pytest.approx((2 / 3 + 3 / 5) / 2)


@pytest.mark.parametrize(("text", "message"), [('{"format_version": 2}', "Upgrade"), ('{"gro', "damaged")])
def test_a_newer_or_damaged_file_is_named(tmp_path, text, message):
    (store(tmp_path, {"a": by_seed([1])}) / "runs" / "n0-1" / "scores-abc.json").write_text(text, "utf-8")
    with pytest.raises(InputError, match=rf"scores-abc\.json: .*{message}"):
        read_results(tmp_path)
