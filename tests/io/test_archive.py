import io
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from modelgraph.errors import InputError
from modelgraph.io import archive
from modelgraph.io.archive import read_archive, write_archive

CONTENT = {"weights": np.arange(5000.0).reshape(50, 100).T, "sizes": (1, 2.5, "three", None)}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "a.mgmodel", {"cases": 3}, CONTENT)
    return tmp_path / "a.mgmodel"


def repack(path, changes, sealed=False, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as old:
        members, comment = {name: old.read(name) for name in old.namelist()} | changes, old.comment
    with zipfile.ZipFile(path, "w", compression) as new:
        for name, data in members.items():
            new.writestr(name, data)
        new.comment = archive._seal(new) if sealed else comment
    return path


def npy(descr, shape, data=b""):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": descr, "fortran_order": False, "shape": shape})
    return file.getvalue() + data


def test_what_is_written_reads_back(path):
    header, content = read_archive(path)
    assert (header["cases"], content["sizes"]) == (3, CONTENT["sizes"])
    np.testing.assert_array_equal(content["weights"], CONTENT["weights"])


def test_a_cut_file_is_refused(path):
    whole = path.read_bytes()
    for length in (0, 10, len(whole) // 2, len(whole) - 70, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"a\.mgmodel"):
            read_archive(path)


def test_a_changed_byte_is_refused_or_changes_nothing(path):
    whole, refused = path.read_bytes(), 0
    for place in [*range(0, 500, 3), 20_000, 40_000, *range(len(whole) - 300, len(whole), 3)]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            header, content = read_archive(path)
        except InputError as error:
            refused += "a.mgmodel" in str(error)
        else:
            assert header["cases"] == 3 and np.array_equal(content["weights"], CONTENT["weights"])
    assert refused > 150


def test_a_member_changed_with_a_zip_tool_is_refused(path):
    with pytest.raises(InputError, match=r"a\.mgmodel: has been altered"):
        read_archive(repack(path, {"arrays/0.npy": npy("<f8", (1,), bytes(8))}))


def test_a_newer_file_says_so(path):
    with pytest.raises(InputError, match=r"a\.mgmodel: has format version 7, from a newer modelgraph"):
        read_archive(repack(path, {"header.json": '{"format_version": 7}'}, compression=zipfile.ZIP_DEFLATED))


def test_loading_runs_no_code(path, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for changes in (
        {"arrays/0.npy": npy("|O", (1,), pickle.dumps(Touch()))},
        {"content.json": f'{{"type": "builtins.open", "fields": {{"file": "{tmp_path}/ran", "mode": "w"}}}}'},
    ):
        with pytest.raises(InputError, match=r"a\.mgmodel"):
            read_archive(repack(path, changes, sealed=True))
    assert not (tmp_path / "ran").exists()


def test_a_model_that_could_not_be_opened_is_not_written(path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr(archive, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="at most 1,000 bytes"):
        write_archive(path, {}, CONTENT)
    assert path.read_bytes() == before


CAPPED = """
import resource, sys
from pathlib import Path
from modelgraph.errors import InputError
from modelgraph.io.archive import read_archive
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 40_000_000,) * 2)
for name in sys.argv[1:]:
    try:
        read_archive(Path(name))
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_files_that_claim_much_memory_are_refused_under_a_cap(tmp_path):
    traps = {
        "another size than its header says": ({"arrays/0.npy": npy("<f8", (10**6, 10**6))}, zipfile.ZIP_STORED),
        "altered or repacked": ({"arrays/0.npy": npy("|u1", (6 * 10**7,), bytes(6 * 10**7))}, zipfile.ZIP_DEFLATED),
        "bytes of JSON": ({"header.json": bytes(6 * 10**7)}, zipfile.ZIP_DEFLATED),
    }
    paths = [tmp_path / f"{i}.mgmodel" for i in range(len(traps))]
    for path, (changes, compression) in zip(paths, traps.values(), strict=True):
        write_archive(path, {}, CONTENT)
        repack(path, changes, True, compression)
    said = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, check=True).stdout
    assert [cause in line for cause, line in zip(traps, said.splitlines(), strict=True)] == [True] * 3
