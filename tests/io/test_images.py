import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import PIL.Image
import pydicom
import pytest
import tifffile
from pydicom import uid

from modelgraph.errors import InputError
from modelgraph.io.image_files import case_name, is_image, read_image
from modelgraph.io.pictures import write_colour_png

GREY = np.random.default_rng(0).integers(0, 256, (40, 56), np.uint8)
DEEP = GREY.astype(np.uint16) * 13 + 7


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(width, height, colour, rows):
    """Of 16 bits, which Pillow cannot write in colour."""
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, colour, 0, 0, 0))
    data = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", data) + chunk(b"IEND", b"")


def dicom(path, pixels=DEEP, kind="MONOCHROME2", syntax=None, **fields):
    data = pydicom.Dataset()
    data.SOPClassUID, data.PatientName, data.PatientID = uid.ComputedRadiographyImageStorage, "Secret^Name", "SECRET1"
    data.set_pixel_data(pixels, kind, 8 * pixels.itemsize)
    data.update(fields)
    if syntax and syntax.is_compressed:
        data.compress(syntax)
    elif syntax:
        data.file_meta.TransferSyntaxUID = syntax
    data.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("name", ["L.png", "LA.png", "RGB.png", "RGBA.png", "L.bmp", "RGB.bmp", "RGB.tif", "L.pgm"])
def test_eight_bit_pictures_stay_as_they_are(tmp_path, name):
    PIL.Image.fromarray(GREY).convert(name.split(".")[0]).save(tmp_path / name, dpi=(300, 300))
    image = read_image(tmp_path / name)
    assert (image.pixels.dtype, image.units) == (np.uint8, "px")
    np.testing.assert_array_equal(image.pixels, GREY)


def test_a_palette_gives_its_greys_in_an_image_and_its_indices_in_a_mask(tmp_path):
    picture = PIL.Image.fromarray(255 - GREY)
    picture.putpalette(np.repeat(np.arange(256)[::-1], 3).tolist())
    picture.save(tmp_path / "a.png", transparency=bytes(range(256)))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").pixels, GREY)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png", labels=True).pixels, 255 - GREY)


@pytest.mark.parametrize(("colour", "channels"), [(0, 1), (4, 2), (2, 3), (6, 4)])
def test_sixteen_bit_png_keeps_every_bit(tmp_path, colour, channels):
    (tmp_path / "a.png").write_bytes(png(56, 40, colour, np.dstack([DEEP] * channels)))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png").pixels, DEEP)


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (DEEP, {"byteorder": ">"}),
        (DEEP.astype(np.int16) - 900, {}),
        (DEEP / np.float32(7), {"compression": "zlib"}),
        (np.dstack([DEEP] * 3), {"photometric": "rgb"}),
        (np.dstack([DEEP] * 3), {"photometric": "rgb", "compression": "zlib"}),
        (~GREY, {"photometric": "miniswhite"}),
        (~DEEP, {"photometric": "miniswhite", "byteorder": ">"}),
        (DEEP / np.float32(7), {"compression": "zlib", "byteorder": ">"}),
        (DEEP.astype(np.int16) - 900, {"compression": "lzw", "byteorder": ">", "predictor": True}),
        ((GREY.astype(int) - 128).astype(np.int8), {"tile": (16, 16)}),
        (DEEP.astype(np.uint32) + 2**31 - 1000, {"bigtiff": True}),
        (DEEP / 7, {}),
        (np.stack([DEEP] * 3), {"photometric": "rgb", "planarconfig": "separate"}),
        (np.dstack([GREY, ~GREY]), {"photometric": "minisblack", "extrasamples": ["unassalpha"]}),
        (np.dstack([~GREY] * 3 + [0 * GREY]), {"photometric": "separated"}),
        (~GREY, {"colormap": np.tile(np.arange(256, dtype=np.uint16)[::-1] * 257, (3, 1))}),
    ],
)
def test_tiff_gives_the_same_picture_up_to_gain_and_offset(tmp_path, pixels, options):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    read = read_image(tmp_path / "a.tif").pixels
    assert read.dtype.isnative
    assert np.corrcoef(read.ravel(), GREY.ravel())[0, 1] == pytest.approx(1, abs=1e-9)


def test_a_jpeg_inside_a_tiff(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([GREY] * 3), compression="jpeg", compressionargs={"level": 100})
    np.testing.assert_allclose(read_image(tmp_path / "a.tif").pixels.astype(int), GREY, atol=2)


def test_a_mask_has_its_stored_values(tmp_path):
    labels, colours = GREY % 3, np.random.default_rng(0).integers(0, 2**16, (3, 256), np.uint16)
    tifffile.imwrite(tmp_path / "inverting.tif", labels, photometric="miniswhite")
    tifffile.imwrite(tmp_path / "palette.tif", labels, colormap=colours)
    (tmp_path / "bytes.pgm").write_bytes(b"P5\n56 40\n2\n" + labels.tobytes())
    (tmp_path / "words.pgm").write_bytes(b"P5\n56 40\n300\n" + labels.astype(">u2").tobytes())
    (tmp_path / "text.pgm").write_text("P2\n56 40\n7\n" + " ".join(map(str, labels.ravel())))
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_image(path, labels=True).pixels, labels, path.name)
    tifffile.imwrite(tmp_path / "bits.tif", labels == 1)
    np.testing.assert_array_equal(read_image(tmp_path / "bits.tif", labels=True).pixels, labels == 1)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_a_picture_is_turned_as_its_exif_says(tmp_path, name):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(GREY)).save(tmp_path / name, exif=exif, **{"quality": 100} if "jpg" in name else {})
    np.testing.assert_allclose(read_image(tmp_path / name).pixels.astype(int), GREY, atol=2)


@pytest.mark.parametrize(
    "syntax",
    [uid.ImplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, uid.JPEG2000Lossless],
    ids=lambda syntax: syntax.keyword,
)
def test_dicom_in_any_coding_and_with_no_extension(tmp_path, syntax):
    if syntax == uid.JPEG2000Lossless:
        pytest.importorskip("openjpeg")
    path = dicom(tmp_path / "1.2.840.7", syntax=syntax)
    np.testing.assert_array_equal(read_image(path).pixels, DEEP)
    assert (is_image(path), case_name(path)) == (True, "1.2.840.7")


def test_lossless_jpeg_dicom_that_another_library_wrote(tmp_path):
    pytest.importorskip("libjpeg")
    itk = pytest.importorskip("SimpleITK")
    itk.WriteImage(itk.GetImageFromArray(DEEP), tmp_path / "a.dcm", useCompression=True, compressor="JPEG")
    assert pydicom.dcmread(tmp_path / "a.dcm").file_meta.TransferSyntaxUID == uid.JPEGLosslessSV1
    np.testing.assert_array_equal(read_image(tmp_path / "a.dcm").pixels, DEEP)


def test_old_dicom_with_no_preamble(tmp_path):
    data = pydicom.Dataset(pydicom.dcmread(dicom(tmp_path / "a")))
    data.file_meta, data.preamble = pydicom.dataset.FileMetaDataset(), None
    data.save_as(tmp_path / "old", implicit_vr=True)
    np.testing.assert_array_equal(read_image(tmp_path / "old").pixels, DEEP)


def test_dicom_is_rescaled_and_monochrome1_is_inverted(tmp_path):
    rescaled = read_image(dicom(tmp_path / "a", RescaleSlope=0.5, RescaleIntercept=-1000))
    np.testing.assert_array_equal(rescaled.pixels, DEEP / 2 - 1000)
    inverted = read_image(dicom(tmp_path / "b", 4095 - DEEP, "MONOCHROME1"))
    assert np.ptp(inverted.pixels.astype(int) - DEEP) == 0


@pytest.mark.parametrize(
    ("fields", "spacing", "origin"),
    [
        ({"PixelSpacing": [0.2, 0.3], "ImagerPixelSpacing": [0.4, 0.4]}, [0.3, 0.2], "PixelSpacing"),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.4, 0.5]}, [0.5, 0.4], "ImagerPixelSpacing"),
        ({"PixelSpacing": None}, [1, 1], ""),
    ],
)
def test_dicom_spacing_and_its_source(tmp_path, fields, spacing, origin):
    image = read_image(dicom(tmp_path / "a", **fields))
    assert (image.spacing.tolist(), image.spacing_from) == (pytest.approx(spacing), origin)


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_no_identifier_leaves_a_dicom_file_however_it_is_cut(tmp_path, caplog):
    whole = dicom(tmp_path / "a").read_bytes()
    said = repr(vars(read_image(tmp_path / "a")))
    for length in [*range(0, 700, 9), len(whole) - 2]:
        (tmp_path / "cut.dcm").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut\.dcm") as fault:
            read_image(tmp_path / "cut.dcm")
        said += str(fault.value)
    assert "secret" not in (said + caplog.text).lower()


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_truncated_picture_is_refused(tmp_path, name):
    PIL.Image.fromarray(GREY).save(path := tmp_path / name)
    whole = path.read_bytes()
    for length in (0, 3, 20, len(whole) * 3 // 4):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=f"{name}: cannot be read"):
            read_image(path)


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    (tmp_path / "a.png").write_bytes(png(60_000, 60_000, 0, []))
    for path in (tmp_path / "a.png", dicom(tmp_path / "a.dcm", Rows=60_000, Columns=60_000)):
        with pytest.raises(InputError, match="60000 × 60000 pixels, and the limit is 80,000,000"):
            read_image(path)


def test_a_stack_is_not_taken_for_its_first_page(tmp_path):
    PIL.Image.fromarray(GREY).save(tmp_path / "a.tif", save_all=True, append_images=[PIL.Image.fromarray(GREY)])
    tifffile.imwrite(tmp_path / "b.tif", np.stack([GREY] * 5), imagej=True, truncate=True)
    for name in ("a.tif", "b.tif"):
        with pytest.raises(InputError, match="several pictures"):
            read_image(tmp_path / name)


def test_reading_a_png_or_jpeg_imports_no_other_reader(tmp_path):
    for name in ("a.png", "a.jpg"):
        PIL.Image.fromarray(GREY).save(tmp_path / name, dpi=(300, 300))
    script = f"""
import pathlib, sys
from modelgraph.io.image_files import read_image
from modelgraph.io.mask_writing import write_mask
for path in list(pathlib.Path({str(tmp_path)!r}).iterdir()):
    write_mask(path.with_name("mask.png"), read_image(path))
print(sorted(sys.modules.keys() & {{"SimpleITK", "nibabel", "pydicom", "tifffile", "imagecodecs"}}))
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2]).strip() == b"[]"


def test_a_colour_png_is_written_exactly(tmp_path):
    write_colour_png(tmp_path / "a.png", colours := np.dstack([GREY, ~GREY, GREY[::-1]]))
    np.testing.assert_array_equal(PIL.Image.open(tmp_path / "a.png"), colours)


def test_a_walk_takes_images_alone(tmp_path):
    for name in ("a.b.PNG", "v.nii.gz", "._a.png", ".DS_Store", "notes.txt", "README", "a.pts"):
        (tmp_path / name).write_text("text")
    dicom(tmp_path / "DICOMDIR")
    assert sorted(case_name(path) for path in tmp_path.iterdir() if is_image(path)) == ["a.b", "v"]
