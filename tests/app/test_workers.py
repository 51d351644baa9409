import os
import queue
import time
from functools import partial
from pathlib import Path

import pytest
from app_work import count_until_stopped, imported_modules, write_slowly

from agriseg.app import jobs
from agriseg.app.jobs import Job, Worker
from agriseg.app.train_panel import next_model, score_curve
from agriseg.errors import InputError


@pytest.fixture(autouse=True)
def importable_work(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_worker_is_one_other_process_and_comes_back_after_a_crash():
    worker = Worker()
    first = worker.run(os.getpid)
    assert os.getpid() != first == worker.run(os.getpid)
    with pytest.raises(InputError, match="ZeroDivisionError"):
        worker.run(partial(divmod, 1, 0))
    with pytest.raises(InputError, match="ended unexpectedly"):
        worker.run(partial(os._exit, 1))
    assert worker.run(os.getpid) != first
    worker.stop()


def test_a_spare_process_has_done_its_imports_and_is_renewed(monkeypatch):
    monkeypatch.setattr(jobs, "_spares", spares := queue.SimpleQueue())
    jobs.add_spare()
    worker = Worker()
    assert "agriseg.field.map" in worker.run(imported_modules)
    worker.stop()
    (renewed := spares.get_nowait()).kill()
    renewed.communicate()


def test_a_cancelled_job_leaves_nothing_behind(tmp_path):
    job = Job(partial(write_slowly, tmp_path / "result"))
    until(lambda: job.steps[-1] == ("Writing", 0.5))
    job.cancel()
    until(lambda: job.state != "running")
    assert (job.state, list(tmp_path.iterdir())) == ("cancelled", [])


def test_a_job_can_be_cancelled_before_it_has_begun(tmp_path):
    job = Job(partial(write_slowly, tmp_path / "result"))
    job.cancel()
    until(lambda: job.state != "running")
    assert (job.state, list(tmp_path.iterdir())) == ("cancelled", [])


def test_work_that_is_stopped_early_can_still_give_its_result():
    job = Job(count_until_stopped)
    until(lambda: job.notes)
    job.cancel()
    until(lambda: job.state != "running")
    assert (job.state, job.result, job.notes[0]) == ("done", "kept", "counting")


def test_a_held_out_score_is_shown_rather_than_the_fit():
    steps = [("Reading the data", 1), ("Training: step 1, fit 40.0%", 0.1), ("Training: fit 90.5%", 0.5)]
    assert score_curve(steps) == ("Match with your outlines", [(0.1, 40), (0.5, 90.5)])
    assert score_curve([*steps, ("Training: step 9, mIoU 61.0%", 0.6)])[1] == [(0.6, 61)]


def test_a_new_model_gets_a_new_name(tmp_path):
    next_model(tmp_path, "mine").touch()
    assert next_model(tmp_path, "mine").name == "mine-2.agriseg"
    (tmp_path / "mine-1.agriseg").rename(tmp_path / "mine-9.agriseg")
    (tmp_path / "mine-best.agriseg").touch()
    assert next_model(tmp_path, "mine").name == "mine-10.agriseg"
