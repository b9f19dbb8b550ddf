"""The peers' own Python environments. menpofit needs an older NumPy than modelgraph runs on."""

import shutil
import sys

from harness import run

from modelgraph.cli.terminal import tell
from modelgraph.errors import InputError

LIBRARIES = {"dlib": "dlib", "patch_aam": "menpofit", "sdm": "menpofit"}
_MENPOFIT = ["menpofit==0.7.1", "numpy<1.24", "scipy<1.12", "setuptools<80", "pillow<10", "opencv-python-headless<4.9"]


def python_with(library, folder):
    """Made on first use and kept. conda-forge has dlib built; pip compiles it, which needs a C++ compiler."""
    home = (folder / library).absolute()
    python, ready = home / "bin" / "python", home / "ready"
    if ready.exists():
        return python
    if home.exists():
        raise InputError(f"{home}: is not a finished environment. Delete it, or give --{library}-python.")
    tell(f"Installing {library} into {home}")
    conda = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
    packages = {"dlib": ["dlib", "numpy"], "menpofit": _MENPOFIT, "ants": ["antspyx"]}[library]
    if library == "dlib" and conda:
        _create(conda, home, *packages)
    else:
        if library != "menpofit" or sys.version_info < (3, 12):
            run(sys.executable, "-m", "venv", home)
        elif conda:
            _create(conda, home, "pip")
        else:
            raise InputError("menpofit needs Python 3.11. Install micromamba or conda, or give --menpofit-python.")
        run(python, "-m", "pip", "install", *packages)
    ready.touch()
    return python


def _create(conda, home, *packages):
    run(conda, "create", "-y", "-p", home, "--override-channels", "-c", "conda-forge", "python=3.11", *packages)
