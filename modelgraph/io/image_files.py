"""Which files are images, and reading one of any kind."""

from pathlib import Path

from modelgraph.errors import InputError
from modelgraph.io.dicom import is_dicom, read_dicom
from modelgraph.io.image import Image
from modelgraph.io.pictures import PICTURE_SUFFIXES, read_picture
from modelgraph.io.text import reading
from modelgraph.io.volumes import VOLUME_SUFFIXES, read_volume

IMAGE_SUFFIXES = (*VOLUME_SUFFIXES, *PICTURE_SUFFIXES, ".dcm", ".dicom", ".ima")


def read_image(path: Path, labels: bool = False) -> Image:
    """A picture is told by its content, a volume by its name. A folder is a DICOM series.

    With `labels`, the image is a mask, and a palette's indices are its values.
    """
    with reading(path, "an image"):
        if path.name.lower().endswith(VOLUME_SUFFIXES) or path.is_dir():
            return read_volume(path)
        if not path.stat().st_size:
            raise InputError(f"{path}: cannot be read as an image: the file is empty.")
        return read_dicom(path) if is_dicom(path) else read_picture(path, labels)


def is_image(path: Path) -> bool:
    """Whether a walk through a folder should take this file: by its extension, or as DICOM under any name."""
    name = path.name.lower()
    if name.startswith(".") or name == "dicomdir" or not path.is_file():
        return False
    try:
        return name.endswith(IMAGE_SUFFIXES) or is_dicom(path)
    except OSError:
        return not path.suffix  # so that an unreadable DICOM file is reported, not passed over


def case_name(path: Path) -> str:
    """The name without its image extension. A DICOM file named 1.2.840.7 has none."""
    suffix = next((suffix for suffix in IMAGE_SUFFIXES if path.name.lower().endswith(suffix)), "")
    return path.name[: len(path.name) - len(suffix)] or path.name
