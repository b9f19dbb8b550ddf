import numpy as np
import pytest
from pydicom import uid

from modelgraph.errors import InputError
from modelgraph.io.image import transformed
from modelgraph.io.image_files import read_image
from tests.support import dicoms

FRAMES = np.random.default_rng(0).integers(0, 900, (6, 7, 8)).astype(np.uint16)


def region(across, down=None, units=3, kind=1):
    scales = {"PhysicalDeltaX": across, "PhysicalDeltaY": down or across}
    return dicoms.item(RegionSpatialFormat=kind, PhysicalUnitsXDirection=units, PhysicalUnitsYDirection=3, **scales)


def upwards(heights):
    return [(10, 20, z) for z in heights]


@pytest.mark.parametrize(
    ("fields", "spacing"),
    [
        ({"SequenceOfUltrasoundRegions": [region(0.004, 0.1, 4, 2), region(0.02, 0.03)]}, [0.2, 0.3]),
        ({"SequenceOfUltrasoundRegions": [region(0.02), region(0.02)]}, [0.2, 0.2]),
        ({"SequenceOfUltrasoundRegions": [region(0.02), region(0.01)]}, None),
        ({"SequenceOfUltrasoundRegions": [region(0.004, 0.1, 4, 2)]}, None),
        ({"NominalScannedPixelSpacing": [0.15, 0.2]}, [0.2, 0.15]),
        ({"ImagePlanePixelSpacing": [0.4, 0.3]}, [0.3, 0.4]),
    ],
)
def test_a_picture_has_its_spacing_alone_or_in_a_folder(tmp_path, fields, spacing):
    for path in (dicoms.write(tmp_path / "a", FRAMES[0], uid.UltrasoundImageStorage, **fields), tmp_path):
        image = read_image(path)
        assert image.spacing == pytest.approx(spacing or [1, 1])
        assert image.spacing_from == (next(iter(fields)) if spacing else "")


def test_an_enhanced_file_of_one_frame_is_a_picture_with_its_spacing_and_rescale(tmp_path):
    image = read_image(dicoms.write_enhanced(tmp_path / "a", FRAMES[:1], upwards([0]), [2]))
    assert image.spacing.tolist() == [0.5, 0.8] and np.array_equal(image.pixels, 2.0 * FRAMES[0] - 5)


@pytest.mark.parametrize(
    "positions",
    [upwards([0, 4, 8, 2, 6, 10]), upwards([10, 8, 6, 4, 2, 0]), [(0, 0.7 * k, 2 * k) for k in range(6)]],
    ids=["interleaved", "downwards", "tilted"],
)
def test_each_frame_lies_at_its_own_position_with_its_own_rescale(tmp_path, positions):
    slopes = [1, 2, 0.5, 1, 3, 40]
    image = read_image(dicoms.write_enhanced(tmp_path / "a", FRAMES, positions, slopes))
    for frame, position, slope in zip(FRAMES, positions, slopes, strict=True):
        x, y, z = transformed(image.to_index, np.add(position, [3 * 0.5, 2 * 0.8, 0]) * [-1, -1, 1])
        assert (x, y, z) == pytest.approx((3, 2, round(z)))
        np.testing.assert_allclose(image.pixels[round(z)], frame * float(slope) - 5)


@pytest.mark.parametrize(
    ("heights", "cause"),
    [([0, 2, 4, 8, 10, 12], "2 to 4 mm apart"), ([0, 2, 4] * 2, "in one place"), ([0, 0, 2, 2, 4, 4], "in one place")],
)
def test_frames_that_are_not_one_even_stack_are_refused(tmp_path, heights, cause):
    with pytest.raises(InputError, match=f"scan: .*{cause}"):
        read_image(dicoms.write_enhanced(tmp_path / "scan", FRAMES, upwards(heights)))


def test_frames_with_no_positions(tmp_path):
    def read(**fields):
        return read_image(dicoms.write(tmp_path / "a", FRAMES, uid.NuclearMedicineImageStorage, **fields))

    with pytest.raises(InputError, match="6 frames in time"):
        read(FrameTime=33, PixelSpacing=[1, 1], SliceThickness=1)
    assert read().units == read(PixelSpacing=[2, 2]).units == "px"
    assert read(PixelSpacing=[2, 3], SpacingBetweenSlices=-4).affine.diagonal().tolist() == [-3, -2, -4, 1]
    dose = read(PixelSpacing=[2, 3], GridFrameOffsetVector=list(range(0, 30, 5)), SliceThickness=1)
    assert dose.spacing.tolist() == [3, 2, 5] and np.array_equal(dose.pixels, FRAMES)


@pytest.mark.parametrize(("slope", "intercept"), [(1, -32768), (1, -40000), (2, -1024), (-1, 70000)])
def test_a_rescale_never_overflows(tmp_path, slope, intercept):
    pixels = FRAMES[0] * 20 + 30000
    image = read_image(dicoms.write(tmp_path / "a", pixels, RescaleSlope=slope, RescaleIntercept=intercept))
    np.testing.assert_array_equal(image.pixels, pixels * float(slope) + intercept)


def test_a_mask_is_not_inverted(tmp_path):
    path = dicoms.write(tmp_path / "a", FRAMES[0] % 3, photometric="MONOCHROME1")
    np.testing.assert_array_equal(read_image(path, labels=True).pixels, FRAMES[0] % 3)


@pytest.mark.parametrize("count", [2, 3])
def test_a_series_may_be_thin_and_lie_beside_other_files(tmp_path, count):
    for z in range(count):
        dicoms.write_slice(tmp_path / f"{z}.dcm", FRAMES[z], (0, 0, 3 * z))
    (tmp_path / "notes.txt").write_text("not a slice")
    report = dicoms.item(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID="1.2.9", SeriesInstanceUID="1.2.8")
    report.save_as(tmp_path / "report.dcm", implicit_vr=True, enforce_file_format=True)
    image = read_image(tmp_path)
    assert np.array_equal(image.pixels, FRAMES[:count]) and image.spacing.tolist() == [0.5, 0.8, 3]


@pytest.mark.parametrize("length", [0, 100, 300, -130, -20])
def test_a_series_whose_last_slice_is_cut_short_is_refused(tmp_path, length):
    for z in range(5):
        last = dicoms.write_slice(tmp_path / f"{z}.dcm", FRAMES[z], (0, 0, 3 * z))
    last.write_bytes(last.read_bytes()[:length])
    with pytest.raises(InputError, match=r"4\.dcm"):
        read_image(tmp_path)
