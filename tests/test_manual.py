"""The manual says what the product does: commands parse, examples run, and links lead somewhere."""

import ast
import dataclasses
import inspect
import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer
from leaf_drawings import ellipse, paint, paper
from PIL import Image

import agriseg
from agriseg.cli.main import app
from agriseg.simulation.field_demo import write_demo_field

ROOT = Path(__file__).parents[1]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PYTHON_PAGE = DOCS / "python.md"
PAGES = [README, *sorted(DOCS.glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands
OTHER_PROGRAMS_OPTIONS = {"--host", "--interface", "--nthreads", "--nnodes", "--node-rank", "--master-addr"}
SCRIPTS_OPTIONS = {"--only", "--repeat", "--start-from"}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return [code for kind, code in FENCE.findall(page.read_text("utf-8")) if kind == language]


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def spans(text):
    return re.findall(r"`([^`]+)`", text)


def links(page):
    return [link for link in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options_in(text):
    return set(re.findall(r"(?<!\S)--[a-z][a-z-]*", text))


def options_of(*commands):
    parameters = [parameter for command in commands for parameter in command.params]
    return {"--help", *(name for each in parameters for name in (*each.opts, *each.secondary_opts))}


def rows(page, heading):
    """The cells of the table under a heading."""
    section = prose(page).partition(f"# {heading}\n")[2].partition("\n#")[0]
    return [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("| `")]


def bind(call, function):
    """Raise TypeError unless the function takes the call's arguments."""
    inspect.signature(function).bind(*call.args, **{keyword.arg: None for keyword in call.keywords})


def test_the_command_reference_is_current():
    page = runpy.run_path(str(DOCS / "write_cli.py"))["page"]()
    assert (DOCS / "cli.md").read_text("utf-8") == page, "Run `make docs`."


@every_page
def test_commands_parse(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        if found := re.search(r"(?:^|-m )agriseg (.*)", line):
            name, *arguments = shlex.split(found[1], comments=True)
            COMMANDS[name].make_context(name, arguments)


@every_page
def test_options_in_the_text_exist(page):
    anywhere = options_of(*COMMANDS.values()) | OTHER_PROGRAMS_OPTIONS | SCRIPTS_OPTIONS
    for span in spans(prose(page)):
        if found := re.match(r"agriseg ([a-z]+)", span):
            assert options_in(span) <= options_of(COMMANDS[found[1]]), span
        elif span.startswith("--"):
            assert options_in(span) <= anywhere, span


@every_page
def test_python_calls_fit_their_functions(page):
    for name in re.findall(r"(?<![\w.])agriseg\.(\w+)\b(?!\.)", " ".join(spans(prose(page)))):
        assert name in agriseg.__all__
    for node in ast.walk(ast.parse("".join(blocks(page, "python")))):
        match node:
            case ast.Call(func=ast.Attribute(value=ast.Name(id="agriseg"), attr=name)):
                bind(node, getattr(agriseg, name))


@every_page
def test_links_and_named_files_exist(page):
    for link in links(page):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
    for file in re.findall(r"\b(?:benchmarks|recipes|studies)/[\w-]+\.(?:py|toml)", page.read_text("utf-8")):
        assert (ROOT / file).exists()


def test_the_readme_leads_to_every_page():
    assert {f"docs/{page.name}" for page in DOCS.glob("*.md")} <= set(links(README))


def test_every_public_name_is_in_the_python_reference():
    assert set(agriseg.__all__) <= {span.partition("(")[0] for span in spans(prose(PYTHON_PAGE))}


def test_every_option_has_its_keyword_or_is_listed_as_different():
    different = options_in(" ".join(spans("".join(row[0] for row in rows(PYTHON_PAGE, "Arguments")))))
    twins = {spans(command)[0]: spans(call)[0] for command, call, _ in rows(PYTHON_PAGE, "Python reference")}
    assert set(twins) == set(COMMANDS)
    for name, text in twins.items():
        call = ast.parse(text, mode="eval").body
        function = getattr(agriseg, call.func.id)
        bind(call, function)
        keywords = list(inspect.signature(function).parameters)
        assert [argument.id for argument in call.args] == keywords[: len(call.args)]
        options = {each.opts[0] for each in COMMANDS[name].params if each.param_type_name == "option"}
        assert options - different <= {f"--{keyword.replace('_', '-')}" for keyword in keywords}


def test_results_have_the_attributes_that_are_listed():
    for kind, attributes in rows(PYTHON_PAGE, "Results"):
        result = getattr(agriseg, spans(kind)[0])
        if dataclasses.is_dataclass(result):
            assert set(spans(attributes)) <= {*dir(result), *result.__annotations__}


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for folder in ("flights", "timelapse", "plots/images", "plots/masks"):
        Path(folder).mkdir(parents=True)
    field = write_demo_field(Path(), 200, 240)
    Path("plots/images/a.tif").write_bytes(field.mosaic.read_bytes())
    field.truth.rename("plots/masks/a.tif")
    field.mosaic.rename("flights/may.tif")
    for day in range(1, 4):
        photo = paint(paper(120, 160), ellipse((80, 60), (30 + 8 * day, 25)))
        Image.fromarray(photo).save(f"timelapse/kale_day{day}.png")
    for example in blocks(PYTHON_PAGE, "python"):
        exec(example, {})
    assert {"may.tif", "kale"} <= set(capsys.readouterr().out.split())
    assert Path("predicted/a.png").exists()
