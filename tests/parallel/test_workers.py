"""Local processes, and a Dask cluster on loopback."""

import logging
import os
import socket
import time
from pathlib import Path

import pytest

import modelgraph
from modelgraph import progress
from modelgraph.parallel import cluster as remote
from modelgraph.parallel import processes
from modelgraph.parallel.processes import FEW, in_processes
from modelgraph.study import fit_study


def square_or_die(fatal, number):
    if number == fatal:
        os._exit(1)
    return number, number**2, os.getpid()


def lost(number, error):
    return number, str(error), None


def test_an_item_that_kills_its_process_is_lost_alone():
    answers = {number: answer for number, answer, _ in in_processes(square_or_die, 3, range(20), lost, jobs=2)}
    assert "died" in answers.pop(3)
    assert answers == {number: number**2 for number in range(20) if number != 3}


def test_a_few_items_start_no_process():
    assert {pid for *_, pid in in_processes(square_or_die, None, range(FEW), lost, jobs=2)} == {os.getpid()}


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), os.pathsep)
        with local_cluster(distributed, n_workers=2, threads_per_worker=1) as started:
            yield started


def test_a_cluster_that_loses_a_worker_gives_the_same_tables(cluster, toy_model_file, toy_folder, tmp_path):
    killed = []

    def kill_a_worker(title, done, total):
        if (title, done) == ("Fitting", 3):
            busiest = max(cluster.scheduler.workers.values(), key=lambda worker: len(worker.processing))
            killed.append(next(nanny.pid for nanny in cluster.workers.values() if nanny.name == busiest.name))
            os.kill(killed[0], 9)

    token = progress.listener.set(kill_a_worker)
    try:
        tally = fit_study(toy_model_file, toy_folder / "images", tmp_path / "far", scheduler=cluster.scheduler_address)
    finally:
        progress.listener.reset(token)
    assert killed and tally == fit_study(toy_model_file, toy_folder / "images", tmp_path / "near", jobs=1)
    for table in ("landmarks.csv", "cases.csv"):
        assert (tmp_path / "far" / table).read_bytes() == (tmp_path / "near" / table).read_bytes()


def test_a_cluster_evaluates_as_one_process_does(cluster, toy_folder, toy_model):
    lists = [(toy_folder / name).read_text().split() for name in ("train.txt", "test.txt")]
    far, near = (
        modelgraph.evaluate(toy_folder / "graph.yaml", *lists, jobs=1, scheduler=scheduler)[0]
        for scheduler in (cluster.scheduler_address, None)
    )
    assert {case.case: case.error for case in far.cases} == pytest.approx({c.case: c.error for c in near.cases})


def sleep_or_die(starts, number):
    with starts.open("a") as file:
        file.write(str(number))
    time.sleep(0.1 if number == 1 else 0.4)
    return square_or_die(1, number)


def local_cluster(distributed, **options):
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, scheduler_kwargs=scheduler, **options)


def test_an_item_that_kills_its_dask_worker_is_lost_alone(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), os.pathsep)
    with local_cluster(pytest.importorskip("distributed"), n_workers=1, threads_per_worker=3) as one:
        stream = remote.on_cluster(sleep_or_die, tmp_path / "starts", range(3), lost, one.scheduler_address)
        answers = {number: answer for number, answer, _ in stream}
    assert "died" in answers.pop(1) and answers == {0: 0, 2: 4}
    assert (tmp_path / "starts").read_text().count("1") == 2


def test_a_run_whose_workers_have_gone_says_so_and_goes_on_with_new_ones(monkeypatch):
    monkeypatch.setattr(processes, "IDLE_SECONDS", 0.05)
    monkeypatch.setattr(remote, "LEAST_WINDOW", 1)
    said = []
    with local_cluster(
        pytest.importorskip("distributed"), n_workers=1, threads_per_worker=1, processes=False, protocol="tcp"
    ) as one:
        monkeypatch.setattr(logging.getLogger(remote.__name__), "warning", lambda m: (said.append(m), one.scale(1)))
        stream = remote.on_cluster(square_or_die, None, range(8), lost, one.scheduler_address)
        first = next(stream)
        one.scale(0)
        while one.workers:
            time.sleep(0.01)
        assert sorted(number for number, *_ in [first, *stream]) == list(range(8))
    assert len(said) == 1 and "has no workers left" in said[0]


def test_a_scheduler_that_is_not_there_is_named(cli, toy_model_file, toy_folder, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        status, _, errors = cli("fit", toy_model_file, toy_folder / "images", "-o", tmp_path, "--scheduler", address)
    assert status == 2 and f"{address}: cannot connect" in errors
