"""`label`, without a browser: its files, its training and its guards."""

import errno
import os
import shutil
import signal
import time

import numpy as np
import pytest
import yaml
from PIL import Image as Pillow

import modelgraph
from modelgraph.data.loading import load_dataset
from modelgraph.errors import InputError
from modelgraph.io.landmarks import read_landmarks
from modelgraph.io.nifti import write_nifti
from modelgraph.labelling.first_graph import start_labelling
from modelgraph.labelling.messages import Conflict, Decision, Design
from modelgraph.labelling.server import MOST_BYTES
from modelgraph.labelling.trainer import Trainer
from tests.support import toys
from tests.support.reports import CENTRE, RADII, ball
from tests.support.serving import decision, served

TRIANGLE = [[10, 20], [90.5, 30], [50, 100.25]]


@pytest.fixture
def folder(tmp_path):
    """Eight images, of which the first six have labels."""
    toys.write(tmp_path, 6, 2)
    for case in ("c06", "c07"):
        (tmp_path / "landmarks" / f"{case}.pts").unlink()
    return tmp_path


@pytest.fixture
def start(monkeypatch):
    """A session in this process, which never trains."""
    monkeypatch.setattr(Trainer, "ask", lambda *_: None)
    sessions = []
    yield lambda path: sessions.append(start_labelling(path)) or sessions[-1]
    for session in sessions:
        session.close()


def truth(number):
    return toys.cases(8)[1][number]


def accept(session, number, points, revision=None):
    session.decide(number, Decision(**decision(points, revision or session.open(number)["revision"])))


def trained_on(graph_file, case):
    [source] = load_dataset(modelgraph.load_graph(graph_file), [case]).sources.values()
    return source.cases[case].image.to_user(source.cases[case].points)


def design(*structures):
    return Design(
        structures=[
            {"name": name, "outline": "closed", "points": [{"name": key, "at": at} for key, at in points.items()]}
            for name, points in structures
        ]
    )


def files(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*.*") if path.is_file() and ".modelgraph" not in path.parts
    }


def test_a_replaced_label_is_kept_and_an_absent_point_is_missing(folder, start):
    session, old = start(folder), (folder / "landmarks/c02.pts").read_bytes()
    assert np.array([point for *_, point in session.open(2)["row"]["pins"]]) == pytest.approx(truth(2), abs=1e-3)
    changed = truth(2) + 1
    changed[5] = np.nan
    accept(session, 2, changed)
    assert trained_on(folder / "graph.yaml", "c02") == pytest.approx(changed, abs=1e-3, nan_ok=True)
    assert [path.read_bytes() for path in folder.glob("replaced/*/c02.pts")] == [old]


@pytest.mark.parametrize("kind", ["table", "one_based", "millimetres"])
def test_labels_of_other_kinds_are_shown_and_never_rewritten(folder, start, kind):
    graph = toys.graph()
    source = graph["sources"]["xray"]
    if kind == "table":
        rows = [f"c0{n},{i},{x},{y},note" for n in range(6) for i, (x, y) in enumerate(truth(n))]
        (folder / "all.csv").write_text("\n".join(["case,landmark,x,y,remark", *rows]))
        source["landmarks"] = "all.csv"
    else:
        source |= {"origin": 1} if kind == "one_based" else {"units": "mm"}
        for n in range(6):
            toys.write_pts(folder / f"landmarks/c0{n}.pts", truth(n) + 1 if kind == "one_based" else truth(n) / 2)
    (folder / "graph.yaml").write_text(yaml.safe_dump(graph))
    session, before = start(folder), files(folder)

    assert np.array([point for *_, point in session.open(2)["row"]["pins"]]) == pytest.approx(truth(2), abs=1e-3)
    for number in (2, 7):
        accept(session, number, truth(number) + 1)
        assert trained_on(folder / "graph.yaml", f"c0{number}") == pytest.approx(truth(number) + 1, abs=1e-3)
    assert before.items() <= files(folder).items()
    assert [row["status"] for row in start(folder).rows()] == ["labelled"] * 6 + ["todo", "labelled"]


def test_a_second_server_cannot_replace_a_case_unseen(folder, start):
    first, second = start(folder), start(folder)
    stale = second.open(6)["revision"]
    accept(first, 6, truth(6))
    with pytest.raises(Conflict):
        accept(second, 6, truth(6) + 1, stale)
    assert second.open(6)["row"]["pins"][0][2] == pytest.approx(truth(6)[0], abs=1e-3)
    accept(second, 6, truth(6) + 1)
    [kept] = folder.glob("replaced/*/c06.pts")
    assert read_landmarks(kept).points == pytest.approx(truth(6), abs=1e-3)


def test_a_full_disk_is_told_and_changes_nothing(folder, start, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    session, before = start(folder), files(folder)
    monkeypatch.setattr(os, "fsync", full)
    for number in (2, 6):
        with pytest.raises(InputError, match="No space left"):
            accept(session, number, truth(number) + 1)
    assert files(folder) == before and session.open(6)["row"]["status"] == "todo"


def test_a_case_with_a_point_still_to_place_is_refused(folder, start):
    session, points = start(folder), truth(6)
    points[3] = np.nan
    unfinished = decision(points, session.open(6)["revision"]) | {"pins": []}
    with pytest.raises(InputError, match="place every landmark"):
        session.decide(6, Decision(**unfinished))


def test_any_names_make_a_graph_and_faulty_ones_are_told(folder, start):
    session, names = start(folder / "images"), ["no", "1..2", 'a: "b" #膝', "12", "{case}", "null"]
    with pytest.raises(InputError, match='Two points are named "a"'):
        session.with_graph(0, design(("x", dict(zip("abc", TRIANGLE, strict=True))), ("y", {"a": [1, 1]})))
    assert not (folder / "images/graph.yaml").exists()
    parts = [dict(zip(own, TRIANGLE, strict=True)) for own in (names[:3], names[3:])]
    session.with_graph(0, design(("layout", parts[0]), ("left hip", parts[1]))).close()
    graph = modelgraph.load_graph(folder / "images/graph.yaml")
    assert (list(graph.sources["main"].names), set(graph.generic)) == (names, {"layout", "left hip"})
    assert trained_on(folder / "images/graph.yaml", "c00") == pytest.approx(np.array(TRIANGLE * 2))
    with pytest.raises(InputError, match="written meanwhile"):
        session.with_graph(1, design(("x", parts[0])))


def test_a_volume_is_served_by_its_voxels_and_labelled_in_mm(tmp_path, start):
    image, *_ = ball()
    write_nifti(tmp_path / "ball.nii.gz", image)
    session = start(tmp_path)
    axial = session.open(0)["landmarks"][0]["panes"][0]
    assert axial["levels"] == pytest.approx(CENTRE[2] - 27 + 1.5 * np.arange(36))
    assert session.plane(0, 0, 0, 15) == pytest.approx(image.pixels[15, ::-1, ::-1], abs=0.01)
    poles = CENTRE + np.diag(RADII)
    session.with_graph(0, design(("ball", dict(zip("xyz", poles.tolist(), strict=True))))).close()
    assert trained_on(tmp_path / "graph.yaml", "ball") == pytest.approx(poles)


@pytest.mark.parametrize(("name", "message"), [("nothing", "no such file"), ("landmarks", "holds no images")])
def test_a_folder_with_nothing_to_label_is_refused(cli, folder, name, message):
    status, output, errors = cli("label", folder / name, "--no-browser")
    assert (status, output) == (2, "") and message in errors


def test_the_server_answers_its_own_page_alone(cli, tmp_path):
    deep = np.arange(64 * 48, dtype=np.uint16).reshape(48, 64) * 20
    Pillow.fromarray(deep).save(tmp_path / "deep.png")
    (tmp_path / "secret.txt").write_text("secret")
    with served("label", tmp_path) as server:
        assert server.address.startswith("http://127.0.0.1:")
        assert server.request("/cases/0/planes/0/0/0") == (200, deep.tobytes())
        assert server.request("/", Origin=f"http://127.0.0.1:{server.port}")[0] == 200
        for headers in [{"X_Token": ""}, {"X_Token": "é"}, {"Host": "site.example"}, {"Origin": "http://site.example"}]:
            assert [server.request(path, **headers)[0] for path in ("/", "/cases/0/planes/0/0/0")] == [403, 403]
        for path in ("/secret.txt", "/cases/../secret.txt", "/cases/-1", "/cases/1", "/cases/0/planes/0/0/1"):
            assert server.request(path)[0] in (404, 422)
        assert server.request("/cases/0/graph", b"", Content_Length=str(MOST_BYTES + 1))[0] == 413
        assert server.request("/cases/0/graph", b"{")[0] == 400
        status, _, errors = cli("label", tmp_path, "--port", server.port)
        assert status == 2 and "--port" in errors
        server.process.send_signal(signal.SIGINT)
        assert server.process.wait() == 0


def test_it_goes_on_from_the_labels_suggests_the_odd_image_and_outlives_a_kill(folder):
    shutil.copy(folder / "images/c06.png", folder / "images/c08.png")
    noise = np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8)
    Pillow.blend(Pillow.open(folder / "images/c07.png"), Pillow.fromarray(noise), 0.8).save(folder / "images/c07.png")
    (folder / "images/c05.png").write_text("damaged")
    with served("label", folder / "graph.yaml", start_new_session=True) as server:
        assert server.ask("/cases/6")["row"]["status"] == "todo" and server.ask("/status")["training"]
        assert server.ask("/cases/5")["row"]["message"].startswith("c05.png: ")
        status = server.trained()
        assert (status["cases"], status["suggested"][0], sorted(status["suggested"])) == (5, 7, [6, 7, 8])

        proposed = np.array(server.ask("/cases/6")["landmarks"][0]["points"])
        assert toys.error(proposed, truth(6)) < 3
        pulled = server.ask("/cases/6/fit", {"pins": [[0, 3, (proposed[3] + (6, 0)).tolist()]]})
        assert toys.error(np.array(pulled["landmarks"][0]["points"])[[2, 4]], proposed[[2, 4]]) > 0.1
        server.accept(6, truth(6))
        [curve] = server.trained()["errors"]
        assert [count for count, _ in curve["history"]] == [5, 6] and curve["unit"] == "mm"

        server.accept(8, truth(6))
        server.process.kill()
        server.process.wait()
    assert trained_on(folder / "graph.yaml", "c08") == pytest.approx(truth(6), abs=1e-3)
    with pytest.raises(ProcessLookupError):  # the training process ends too
        for _ in range(600):
            os.killpg(server.process.pid, 0)
            time.sleep(0.1)
