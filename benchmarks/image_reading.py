"""Reading synthetic DICOM, beside the library's own read of the same files: `python benchmarks/image_reading.py`."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as itk
from pydicom import uid

from modelgraph.cli.terminal import print_table
from modelgraph.io.image_files import read_image

SLICES, SLICE_SIDE, PICTURE_SIDE = 500, 512, 3000
REPEATS = 7


def write(path, side, kind, photometric="MONOCHROME2", **fields):
    data = pydicom.Dataset()
    data.SOPClassUID, data.SeriesInstanceUID, data.PixelSpacing = kind, "1.2.3", [0.5, 0.5]
    data.set_pixel_data(np.random.default_rng(0).integers(0, 4096, (side, side), np.uint16), photometric, 12)
    data.update(fields)
    data.save_as(path, enforce_file_format=True)
    return path


def write_series(folder):
    folder.mkdir()
    for z in range(SLICES):
        place = {"ImagePositionPatient": [0, 0, z], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
        write(folder / f"{z}.dcm", SLICE_SIDE, uid.CTImageStorage, RescaleSlope=1, RescaleIntercept=-1024, **place)
    return folder


def by_itk(folder):
    return itk.GetArrayFromImage(itk.ReadImage(itk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder))))


def by_pydicom(path):
    data = pydicom.dcmread(path)
    return pydicom.pixels.apply_modality_lut(data.pixel_array, data)


def seconds(readers, path):
    """The median CPU time of each. They take turns, so that a busy machine slows both."""
    times = [[] for _ in readers]
    for _ in range(REPEATS + 1):
        for read, own in zip(readers, times, strict=True):
            started = time.process_time()
            read(path)
            own.append(time.process_time() - started)
    return [statistics.median(own[1:]) for own in times]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder, kind, square = Path(scratch), uid.ComputedRadiographyImageStorage, f"{PICTURE_SIDE}²"
        rescale = {"RescaleSlope": 1, "RescaleIntercept": -1024}
        inputs = {
            f"{SLICES} slices of {SLICE_SIDE}²": ("SimpleITK", by_itk, write_series(folder / "ct")),
            square: ("pydicom", by_pydicom, write(folder / "a", PICTURE_SIDE, kind)),
            f"{square}, inverted": ("pydicom", by_pydicom, write(folder / "b", PICTURE_SIDE, kind, "MONOCHROME1")),
            f"{square}, rescaled": ("pydicom", by_pydicom, write(folder / "c", PICTURE_SIDE, kind, **rescale)),
        }
        rows = []
        for name, (library, read, path) in inputs.items():
            ours, theirs = seconds([read_image, read], path)
            rows.append([name, library, f"{1e3 * ours:.0f}", f"{1e3 * theirs:.0f}", f"{ours / theirs:.2f}"])
    print_table(["input", "library", "modelgraph ms", "library ms", "ratio"], rows, 2)


if __name__ == "__main__":
    main()
