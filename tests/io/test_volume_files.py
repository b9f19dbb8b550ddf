import gzip

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as itk
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from scipy.spatial.transform import Rotation

from modelgraph.errors import InputError
from modelgraph.io.image import Image, transformed
from modelgraph.io.image_files import read_image
from modelgraph.io.nifti import write_nifti

PIXELS = np.random.default_rng(0).integers(0, 900, (5, 6, 7)).astype(np.int16)
AXES = Rotation.from_rotvec([0.3, -0.5, 1.9]).as_matrix()
TO_RAS = [-1, -1, 1]


def oblique(pixels=PIXELS):
    volume = itk.GetImageFromArray(pixels)
    volume.SetSpacing((0.5, 0.8, 3))
    volume.SetOrigin((10, -20, 30))
    volume.SetDirection(AXES.ravel())
    return volume


def write_series(folder, positions, slopes=None, series="1.2.3"):
    """Slices of PIXELS at `positions` (LPS), in files whose names and numbers are out of order."""
    folder.mkdir(exist_ok=True)
    for z, position in enumerate(positions):
        data = pydicom.Dataset()
        data.file_meta = pydicom.dataset.FileMetaDataset()
        data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        data.SOPClassUID, data.SOPInstanceUID, data.SeriesInstanceUID = CTImageStorage, generate_uid(), series
        data.PatientName, data.Modality, data.InstanceNumber = "Synthetic^Name", "CT", 3 * z % 5
        data.ImagePositionPatient, data.PixelSpacing = [round(float(v), 4) for v in position], [0.8, 0.5]
        data.ImageOrientationPatient = AXES[:, :2].T.ravel().round(8).tolist()
        data.RescaleSlope, data.RescaleIntercept = slopes[z] if slopes else 1, -1000
        data.set_pixel_data(PIXELS[z], "MONOCHROME2", 16)
        data.save_as(folder / f"{series}-{2 * z % 5}", enforce_file_format=True)
    return folder


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd"])
def test_every_format_puts_a_voxel_where_itk_does_in_ras(tmp_path, suffix):
    itk.WriteImage(oblique(), tmp_path / f"scan{suffix}")
    image = read_image(tmp_path / f"scan{suffix}")
    assert image.units == "mm" and image.pixels.dtype == np.int16 and np.array_equal(image.pixels, PIXELS)
    expected = np.multiply(oblique().TransformIndexToPhysicalPoint((6, 2, 4)), TO_RAS)
    assert np.allclose(transformed(image.affine, np.array([6, 2, 4])), expected, atol=1e-4)


def test_a_tilted_series_is_ordered_by_position_and_rescaled_slice_by_slice(tmp_path):
    positions, slopes = [10, -20, 30] + np.arange(5)[:, None] * (AXES @ [0, 0.7, 3]), [1, 0.5, 1, 2, 1]
    image = read_image(write_series(tmp_path / "ct", positions, slopes))
    assert np.allclose(image.pixels, PIXELS * np.reshape(slopes, (5, 1, 1)) - 1000)
    expected = (positions[3] + AXES @ [6 * 0.5, 2 * 0.8, 0]) * TO_RAS
    assert np.allclose(transformed(image.affine, np.array([6, 2, 3])), expected, atol=1e-3)
    assert "Synthetic" not in repr(image)
    write_nifti(tmp_path / "labels.nii.gz", image)
    assert np.allclose(read_image(tmp_path / "labels.nii.gz").affine, image.affine, atol=1e-4)


def test_a_missing_slice_and_a_second_series_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"gap: its slices are 3 to 6 mm apart"):
        read_image(write_series(tmp_path / "gap", np.outer([0, 3, 6, 12, 15], AXES[:, 2])))
    with pytest.raises(InputError, match="holds 2 DICOM series"):
        read_image(write_series(tmp_path / "gap", np.outer(range(5), AXES[:, 2]), series="1.2.4"))


def test_itk_reads_what_is_written(tmp_path):
    itk.WriteImage(oblique(), tmp_path / "scan.mha")
    write_nifti(tmp_path / "copy.nii.gz", read_image(tmp_path / "scan.mha"))
    copy = itk.ReadImage(tmp_path / "copy.nii.gz")
    assert np.array_equal(itk.GetArrayFromImage(copy), PIXELS)
    assert np.allclose(*(one.TransformIndexToPhysicalPoint((6, 2, 4)) for one in (copy, oblique())), atol=1e-4)


def test_nifti_scaling_units_and_a_single_time_point(tmp_path):
    volume = nibabel.Nifti1Image(PIXELS.T[..., None], np.diag([20.0, 20, 50, 1]))
    volume.header.set_slope_inter(0.5, -3)
    volume.header.set_xyzt_units("micron")
    volume.to_filename(tmp_path / "small.nii")
    image = read_image(tmp_path / "small.nii")
    assert np.allclose(image.pixels, PIXELS * 0.5 - 3) and np.allclose(image.spacing, [0.02, 0.02, 0.05])


def test_one_slice_is_a_2d_image_and_no_spacing_is_not_a_millimetre(tmp_path):
    itk.WriteImage(oblique(PIXELS[:1]), tmp_path / "slice.nii")
    image = read_image(tmp_path / "slice.nii")
    assert np.array_equal(image.pixels, PIXELS[0]) and np.allclose(image.spacing, [0.5, 0.8])
    header = b"NRRD0004\ntype: short\ndimension: 3\nsizes: 7 6 5\nendian: little\nencoding: raw\n\n"
    (tmp_path / "bare.nrrd").write_bytes(header + PIXELS.astype("<i2").tobytes())
    assert read_image(tmp_path / "bare.nrrd").units == "px"


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".mha"])
def test_a_truncated_empty_or_absent_file_is_named(tmp_path, suffix):
    itk.WriteImage(oblique(), path := tmp_path / f"scan{suffix}")
    for spoil in (lambda: path.write_bytes(path.read_bytes()[:-60]), lambda: path.write_bytes(b""), path.unlink):
        spoil()
        with pytest.raises(InputError, match=f"scan{suffix}: .*(damaged|cannot be read)"):
            read_image(path)


def test_too_many_voxels_are_refused_from_the_header(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((4000, 4000, 4000))
    (tmp_path / "huge.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    (tmp_path / "huge.nrrd").write_text("NRRD0004\ntype: uchar\ndimension: 3\nsizes: 4000 4000 4000\nencoding: raw\n\n")
    for name in ("huge.nii.gz", "huge.nrrd"):
        with pytest.raises(InputError, match="4000×4000×4000 voxels, and the limit"):
            read_image(tmp_path / name)


def test_a_time_series_and_nan_are_refused(tmp_path):
    nibabel.Nifti1Image(np.zeros((5, 5, 5, 3), np.uint8), np.eye(4)).to_filename(tmp_path / "cine.nii")
    with pytest.raises(InputError, match="several volumes"):
        read_image(tmp_path / "cine.nii")
    write_nifti(tmp_path / "nan.nii", Image(np.full((5, 5, 5), np.nan), np.eye(4)))
    with pytest.raises(InputError, match=r"nan\.nii: .*NaN"):
        read_image(tmp_path / "nan.nii")
