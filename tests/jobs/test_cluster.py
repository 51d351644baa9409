import os
import pickle
import socket
from pathlib import Path

import pytest
from batches import field, field_model, photos, plots, written
from clusters import running_cluster
from distributed import get_worker
from leaf_drawings import leaf_model

from agriseg import InputError, map_field, measure_leaves
from agriseg.errors import ClusterError
from agriseg.jobs import cluster, executor
from agriseg.jobs.executor import open_executor


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("workers")) as rig:
        yield rig


@pytest.fixture
def rig(running, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # All paths below are relative, and mean nothing where the workers are.
    running.staff(2)
    yield running
    running.unpatch()


@pytest.fixture
def large(rig):
    """The options for a mosaic of 20 windows, which is mapped into `local`."""
    options = {
        "rasters": field(Path("in/large.tif"), 800, 1000, tiled=True),
        "model": field_model(Path("field.agriseg")),
        "zones": plots(Path("plots.json"), (100, 100, 700, 500), (500, 400, 990, 790)),
        "boundary": plots(Path("edge.json"), (0, 0, 950, 800)),
    } | dict.fromkeys(["indices", "confidence", "gates"], True)
    map_field(output="local", **options)
    return options


def noting(path):
    """A wrapper for `Rig.patch` that notes which process makes each call."""

    def wrapper(original, *arguments, **options):
        with path.open("a") as file:
            print(os.getpid(), file=file)
        return original(*arguments, **options)

    return wrapper


def dying(grave, after, if_writing=None):
    """A wrapper by which one worker dies without a word, once it has made so many calls."""
    calls = []

    def wrapper(original, *arguments, **options):
        calls.append(None)
        if len(calls) > after and if_writing in (None, bool(get_worker().state.long_running)):
            try:
                grave.touch(exist_ok=False)
                os._exit(9)
            except FileExistsError:
                pass
        return original(*arguments, **options)

    return wrapper


def test_one_mosaic_is_split_and_no_pixel_reaches_the_client(rig, large, tmp_path, monkeypatch):
    rig.patch("agriseg.models.model:Model.run", noting(tmp_path / "runs"))
    rig.patch("agriseg.models.model:load_model", noting(tmp_path / "loads"))
    monkeypatch.setattr("agriseg.imagery.raster.open_dataset", lambda path: pytest.fail("the client read"))
    answers, shares, value_of = [], [], cluster.value_of
    monkeypatch.setattr(cluster, "value_of", lambda answer: answers.append(answer) or value_of(answer))
    batch = map_field(output="out", scheduler=rig.client, progress=lambda _, x: shares.append(x), **large)
    assert written(tmp_path / "out") == written(tmp_path / "local")
    assert batch.results[0].report == Path("out/large/report.html")
    assert 0 < len(pickle.dumps(answers)) < 5000
    assert any(0 < share < 1 for share in shares)
    workers, loads = set(Path("runs").read_text().split()), Path("loads").read_text().split()
    assert (len(workers), len(loads)) == (2, len(set(loads)))
    assert rig.client.status == "running"


@pytest.mark.parametrize(
    ("target", "if_writing"),
    [("agriseg.models.model:Model.run", False), ("agriseg.field.summary:ClassTally.add", True)],
    ids=["a helper", "the writer"],
)
def test_a_mosaic_outlives_a_killed_worker(rig, large, tmp_path, target, if_writing):
    rig.patch(target, dying(tmp_path / "grave", 2, if_writing))
    map_field(output="out", scheduler=rig.address, **large)
    assert Path("grave").exists()
    assert written(tmp_path / "out") == written(tmp_path / "local")
    assert not list(tmp_path.rglob(".unfinished*"))


def test_many_mosaics_give_the_local_runs_files_and_words(rig, cli, tmp_path):
    for day in range(1, 6):
        field(Path(f"in/2026-05-0{day}.tif"), seed=day)
    Path("in/bad.tif").write_text("not a raster")
    zones = plots(Path("plots.json"), (50, 10, 110, 80))
    command = "map", "in", "-m", field_model(Path("field.agriseg")), "--zones", zones
    local = cli(*command, "-o", "out")
    Path("out").rename("local")
    assert cli(*command, "-o", "out", "--scheduler", rig.address) == local
    assert local[0] == 1
    assert written(tmp_path / "out") == written(tmp_path / "local")


def test_photos_give_the_local_runs_rows_though_a_worker_is_killed(rig, tmp_path):
    model = leaf_model(Path("leaf.agriseg"))
    (photos(Path("in"), 12) / "bad.jpg").write_text("not a photo")
    local = measure_leaves("in", "local", model=model, dpi=100)
    rig.patch("agriseg.leaf.ledger:enter", dying(tmp_path / "grave", 2))
    spread = measure_leaves("in", "out", model=model, dpi=100, scheduler=rig.address)
    assert Path("grave").exists()
    assert (spread.photos, spread.failures) == (local.photos, local.failures)
    assert written(tmp_path / "out") == written(tmp_path / "local")
    assert measure_leaves("in", "out", model=model, dpi=100).skipped == 12


@pytest.mark.parametrize(
    ("hidden", "named"), [("0.png", "0.png"), (".unfinished-", "out"), (".agriseg", "leaf.agriseg")]
)
def test_a_worker_that_cannot_see_the_files_gets_a_message(rig, cli, tmp_path, hidden, named):
    rig.patch("pathlib:Path.exists", lambda exists, path: hidden not in path.name and exists(path))
    model = leaf_model(Path("leaf.agriseg"))
    status, _, error = cli(
        "measure", photos(Path("in"), 2), "-o", "out", "-m", model, "--scheduler", rig.address
    )
    assert (status, error.count("\n")) == (2, 1)
    assert all(part in error for part in ("worker", "cannot see", named))
    assert not Path("out/leaves.csv").exists()


@pytest.mark.parametrize(
    ("target", "message"),
    [("importlib.metadata:version", "agriseg 9.9"), ("agriseg.jobs.worker:code_digest", "another build")],
)
def test_a_worker_with_another_agriseg_is_named(rig, target, message):
    rig.patch(target, lambda *_: "9.9")
    with pytest.raises(ClusterError, match=rf"worker tcp://\S+ has {message}"):
        map_field(field(Path("a.tif")), "out", model=field_model(Path("m.agriseg")), scheduler=rig.client)


def test_an_input_that_is_missing_everywhere_is_not_the_workers_fault(rig):
    model = leaf_model(Path("leaf.agriseg"))
    measured = measure_leaves([photos(Path("in"), 1), "gone.png"], "out", model=model, scheduler=rig.client)
    assert ([bad.path for bad in measured.failures], len(measured.photos)) == ([Path("gone.png")], 1)


@pytest.mark.parametrize("is_listening", [False, True], ids=["closed", "silent"])
def test_an_unreachable_scheduler_gets_one_message(cli, tmp_path, monkeypatch, is_listening):
    assert cluster.CONNECT_S <= 10
    monkeypatch.setattr(cluster, "CONNECT_S", 0.3)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if is_listening:
            port.listen()
        address = f"tcp://127.0.0.1:{port.getsockname()[1]}"
        status, _, error = cli(
            "measure", photos(tmp_path / "in", 1), "-o", tmp_path / "out", "--scheduler", address
        )
    assert (status, error.count("\n"), os.listdir(tmp_path)) == (2, 1, ["in"])  # noqa: PTH208
    assert f"{address}: no Dask scheduler answers" in error


def test_a_scheduler_without_workers_gets_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "FIRST_WORKER_S", 0)
    with (
        running_cluster(tmp_path, workers=0) as empty,
        pytest.raises(ClusterError, match="dask worker tcp://127"),
        open_executor(empty.address, tmp_path),
    ):
        pass


def test_a_scheduler_that_goes_away_gets_a_message(tmp_path):
    with (
        running_cluster(tmp_path, workers=0) as empty,
        open_executor(empty.client, tmp_path) as opened,
        pytest.raises(ClusterError, match="has gone"),
    ):
        list(opened.map(abs, (empty.client.shutdown() or 0 if number else 1 for number in range(2))))


def test_without_dask_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(executor, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"\[cluster\]"), open_executor("tcp://127.0.0.1:8786", tmp_path):
        pass
