"""Every kind of file is placed as ITK places it, and what is written for it lies on it."""

import nibabel
import numpy as np
import PIL.Image
import pytest
import SimpleITK as itk
import tifffile
from pydicom import uid
from scipy.spatial.transform import Rotation

from modelgraph.data.mask_files import read_mask
from modelgraph.errors import InputError
from modelgraph.io.geometry import pixels_at, ras_at
from modelgraph.io.image import transformed
from modelgraph.io.image_files import image_from, read_image
from modelgraph.io.mask_writing import SUFFIXES, write_mask
from modelgraph.spec import Source
from tests.support import dicoms

VOXELS = np.random.default_rng(0).permutation(210).reshape(5, 6, 7).astype(np.uint8)
PIXELS = VOXELS[0]
AXES = Rotation.from_rotvec([0.3, -0.5, 1.9]).as_matrix()
TO_RAS = np.array([-1, -1, 1])
FORM = np.diag([2.0, 2, 3, 1])
MOVED = FORM + np.outer([10, 20, 30, 0], [0, 0, 0, 1])
SHEARED = MOVED + np.outer([0, 0.7, 0, 0], [0, 0, 1, 0])


def by_itk(name, pixels, turned=True):
    def make(folder):
        image = itk.GetImageFromArray(pixels)
        image.SetSpacing((0.5, 0.8, 3)[: pixels.ndim])
        if turned:
            image.SetOrigin((10, -20, 30)[: pixels.ndim])
            image.SetDirection(AXES.ravel() if pixels.ndim == 3 else (0, 1, -1, 0))
        itk.WriteImage(image, folder / name)
        return folder / name

    return make


def nifti(qform, sform):
    def make(folder):
        volume = nibabel.Nifti1Image(VOXELS.T, None)
        volume.set_sform(*sform)
        volume.set_qform(*qform)
        volume.header["descrip"] = b"Synthetic^Name"
        volume.to_filename(folder / "a.nii")
        return folder / "a.nii"

    return make


def nrrd(directions, units=""):
    def make(folder):
        fields = f"space: LPS\nspace directions: {directions}\nspace origin: (4,5,6)\n" if directions else ""
        fields += f'space units: "{units}" "{units}" "{units}"\n' * bool(units)
        header = f"NRRD0005\ntype: uchar\ndimension: 3\nsizes: 7 6 5\n{fields}encoding: raw\n\n"
        (folder / "a.nrrd").write_bytes(header.encode() + VOXELS.tobytes())
        return folder / "a.nrrd"

    return make


def jpeg(orientation):
    def make(folder):
        exif = PIL.Image.Exif()
        exif[0x0112] = orientation
        PIL.Image.fromarray(PIXELS).save(folder / "a.jpg", dpi=(300, 150), exif=exif, quality=100)
        return folder / "a.jpg"

    return make


def tiff(**options):
    return lambda folder: tifffile.imwrite(folder / "a.tif", PIXELS, **options) or folder / "a.tif"


def series(step, digits=6):
    def make(folder):
        for z, pixels in enumerate(VOXELS):
            position = ([-91.234, 33.377, 7.771] + z * AXES @ step).round(digits)
            dicoms.write_slice(folder / "ct" / f"{z}", pixels, position, AXES[:, :2].T.ravel().round(6))
        return folder / "ct"

    return make


def radiograph(kind, **fields):
    return lambda folder: dicoms.write(folder / "a.dcm", PIXELS, kind, **fields)


def frames(heights):
    return lambda folder: dicoms.write_enhanced(folder / "a", VOXELS[: len(heights)], [(9, 8, z) for z in heights])


FLAT = {
    "png": by_itk("a.png", PIXELS, False),
    "tiff in inches": tiff(resolution=(300, 200)),
    "tiff in cm": tiff(resolution=(50, 40), resolutionunit=3),
    "tiff with no unit": tiff(resolution=(50, 40), resolutionunit=1),
    "tiff from the bottom": tiff(extratags=[(274, "H", 1, 4)]),
    **{f"jpeg {orientation}": jpeg(orientation) for orientation in range(1, 9)},
    "dx": radiograph(uid.DigitalXRayImageStorageForPresentation, PixelSpacing=[1, 2], ImagerPixelSpacing=[3, 4]),
    "cr": radiograph(uid.ComputedRadiographyImageStorage, PixelSpacing=[0.15, 0.15]),
    "ct slice": lambda folder: dicoms.write_slice(folder / "a.dcm", PIXELS, (1, 2, 3), (0, 1, 0, 0, 0, -1)),
    "one frame": frames([5]),
    "nrrd slice": by_itk("a.nrrd", VOXELS[:1]),
    "nifti slice": by_itk("a.nii.gz", VOXELS[:1]),
    "coronal slice": by_itk("a.mha", VOXELS[:, :1]),
    "2d nifti": by_itk("a.nii", PIXELS),
    "2d metaimage": by_itk("a.mhd", PIXELS),
}
SOLID = {
    "nrrd": by_itk("a.nrrd", VOXELS),
    "thin": by_itk("a.mha", VOXELS[:2]),
    "no form": nifti((FORM, 0), (FORM, 0)),
    "qform": nifti((MOVED, 1), (FORM, 0)),
    "aligned sform": nifti((FORM, 1), (MOVED, 2)),
    "scanner sform": nifti((FORM, 1), (MOVED, 1)),
    "sform with no spacing": nifti((FORM, 0), (np.eye(4), 2)),
    "sheared nrrd": nrrd("(1,0,0) (0,1,0) (0,0.7,2)"),
    "bare nrrd": nrrd(""),
    "series": series([0, 0, 1.5]),
    "frames downwards": frames([8, 6, 4, 2, 0]),
}
# ITK drops a shear or a unit of these, and we do not.
TRUER = {
    "sheared sform": nifti((FORM, 1), (SHEARED, 1)),
    "tilted series": series([0, 0.7, 3]),
    "rounded series": series([0, 0, 1.5], 1),
    "microns": nrrd("(20,0,0) (0,20,0) (0,0,20)", "um"),
}


def opened(path):
    return itk.ReadImage(itk.ImageSeriesReader.GetGDCMSeriesFileNames(str(path)) if path.is_dir() else path)


def value_at(placed, ras):
    return placed[placed.TransformPhysicalPointToIndex((ras * TO_RAS)[: placed.GetDimension()].tolist())]


@pytest.mark.parametrize("kind", FLAT)
def test_a_pixel_lies_where_itk_has_it(tmp_path, kind):
    image = read_image(path := FLAT[kind](tmp_path)).with_spacing(0.37, "option").mirror()
    placed, pixels = opened(path), np.array([[0, 0], [4, 1], [2, 4]])
    for (x, y), ras in zip(pixels, ras_at(image, pixels), strict=True):
        assert value_at(placed, ras) == image.pixels[y, x]
    np.testing.assert_allclose(pixels_at(image, ras_at(image, pixels)), pixels, atol=1e-9)


@pytest.mark.parametrize("orientation", [1, 6])
def test_points_on_a_picture_that_was_given_its_spacing_in_slicer(tmp_path, orientation):
    image, placed = read_image(path := jpeg(orientation)(tmp_path)).with_spacing(0.4, "graph"), opened(path)
    placed.SetSpacing((0.4, 0.4))
    clicked = np.array([[*placed.TransformIndexToPhysicalPoint((5, 1)), 0]]) * TO_RAS
    assert pixels_at(image, clicked, calibrated=True)[0] == pytest.approx([5, 1] if orientation == 1 else [4, 5])


@pytest.mark.parametrize("kind", SOLID)
def test_a_voxel_lies_where_itk_has_it(tmp_path, kind):
    image, placed = read_image(path := SOLID[kind](tmp_path)), opened(path)
    expected = np.multiply(placed.TransformIndexToPhysicalPoint((6, 4, 1)), TO_RAS)
    assert transformed(image.affine, np.array([6, 4, 1])) == pytest.approx(expected, abs=1e-3)
    assert image.pixels[1, 4, 6] == placed[6, 4, 1]


@pytest.mark.parametrize("spacing", [None, 0.37])
@pytest.mark.parametrize("kind", FLAT | SOLID | TRUER)
def test_a_written_mask_lies_on_its_image_for_itk_and_for_us(tmp_path, kind, spacing):
    image = read_image(path := (FLAT | SOLID | TRUER)[kind](tmp_path))
    image, out = image.with_spacing(spacing, "option") if spacing else image, tmp_path / "out"
    out.mkdir()
    write_mask(usual := out / f"a{SUFFIXES[image.dimension]}", image)
    placed, mask = opened(path), itk.ReadImage(out / "a.nrrd" if (out / "a.nrrd").exists() else usual)
    for index in np.ndindex(placed.GetSize()):
        place = [*placed.TransformIndexToPhysicalPoint(index), 0][:3]
        assert value_at(mask, np.multiply(place, TO_RAS)) == placed[index]
    for written in out.iterdir():
        again = read_mask(written, Source(), "a", image)
        np.testing.assert_array_equal(again.pixels, image.pixels)
        np.testing.assert_allclose(again.affine, image.affine, atol=1e-3)


@pytest.mark.parametrize("kind", ["png", "jpeg 6", "dx", "cr", "nrrd", "no form", "tilted series"])
def test_one_file_is_written_where_one_will_do(tmp_path, kind):
    image = read_image((FLAT | SOLID | TRUER)[kind](tmp_path))
    (out := tmp_path / "out").mkdir()
    write_mask(out / f"a{SUFFIXES[image.dimension]}", image)
    assert len(list(out.iterdir())) == 1


def test_a_nifti_mask_has_its_images_forms_and_none_of_its_text(tmp_path):
    write_mask(tmp_path / "mask.nii.gz", read_image(path := SOLID["aligned sform"](tmp_path)))
    mask = nibabel.load(tmp_path / "mask.nii.gz")
    assert np.array_equal(mask.affine, nibabel.load(path).affine) and b"Synthetic" not in mask.header.binaryblock


def test_a_shear_and_a_unit_are_kept(tmp_path):
    assert np.allclose(read_image(TRUER["sheared sform"](tmp_path)).affine, SHEARED)
    for unit, size in [("um", 0.02), ("microns", 0.02), ("centimeters", 200), ("mm", 20), ("pixel", 20)]:
        image = read_image(nrrd("(20,0,0) (0,20,0) (0,0,20)", unit)(tmp_path))
        assert image.spacing == pytest.approx([size] * 3) and (image.units == "px") == (unit == "pixel")
        assert image.affine[2, 3] == pytest.approx(6 * size / 20)
    with pytest.raises(InputError, match=r"a\.nrrd: its units are furlong"):
        read_image(nrrd("(20,0,0) (0,20,0) (0,0,20)", "furlong")(tmp_path))


@pytest.mark.parametrize("kind", ["no form", "aligned sform", "qform", "nifti slice", "2d nifti"])
def test_a_nibabel_or_simpleitk_image_is_what_its_file_is(tmp_path, kind):
    expected = read_image(path := (FLAT | SOLID)[kind](tmp_path))
    for image in map(image_from, (nibabel.load(path), itk.ReadImage(path))):
        assert np.array_equal(image.pixels, expected.pixels) and image.units == "mm"
        np.testing.assert_allclose(image.affine, expected.affine, atol=1e-4)


def test_a_simpleitk_picture_has_no_spacing_and_may_have_colour():
    image = image_from(itk.GetImageFromArray(np.dstack([PIXELS] * 3), isVector=True))
    assert np.array_equal(image.pixels, PIXELS) and image.units == "px"
    with pytest.raises(InputError, match="the nibabel image: holds several volumes"):
        image_from(nibabel.Nifti1Image(np.zeros((5, 5, 5, 2), np.uint8), np.eye(4)))


def test_a_name_in_capitals_is_read_and_one_that_itk_cannot_take_is_refused(tmp_path):
    path = SOLID["thin"](tmp_path).rename(tmp_path / "V.MHA")
    assert np.array_equal(read_image(path).pixels, VOXELS[:2])
    with pytest.raises(InputError, match="not UTF-8"):
        read_image(path.rename(tmp_path / "\udce9.mha"))
