import nibabel
import numpy as np
import PIL.Image
import pytest
import SimpleITK as itk

import modelgraph
from modelgraph.data.dataset import Labelled
from modelgraph.data.loading import load_dataset
from modelgraph.data.mask_files import in_one_numbering, read_mask
from modelgraph.errors import InputError
from modelgraph.io.image_files import read_image
from modelgraph.shape.rasterising import region_of
from modelgraph.spec import Source
from tests.support import dicoms, solids

MASK = np.zeros((12, 12), np.uint8)
MASK[2:5, 3:9], MASK[5:7, 3:5] = 1, 2
FEMUR, PATELLA, TIBIA = (np.zeros((6, 7, 8), np.uint8) for _ in range(3))
FEMUR[:3, :4], PATELLA[4:, :2], TIBIA[3:, 5:] = 1, 1, 1


@pytest.fixture
def scan(tmp_path):
    return dicoms.write_slice(tmp_path / "a.dcm", MASK, (10, 20, 30))


def drawn_on(path):
    mask, image = itk.GetImageFromArray(MASK[None]), itk.ReadImage(path)
    mask.CopyInformation(image if image.GetDimension() == 3 else itk.JoinSeries([image]))
    return mask


def laid(mask, image, name="mask.nii.gz"):
    itk.WriteImage(mask, image.with_name(name))
    return read_mask(image.with_name(name), Source(), "a", read_image(image)).pixels


@pytest.mark.parametrize("axes", ["LPS", "LAS", "RAS", "PLS", "ARI", "SLA"])
def test_a_one_slice_mask_lies_on_its_image_however_it_is_stored(scan, axes):
    np.testing.assert_array_equal(laid(itk.DICOMOrient(drawn_on(scan), axes), scan), MASK)
    alone = read_mask(scan.with_name("mask.nii.gz"), Source(), "a", None)
    assert np.array_equal(alone.pixels, MASK) and alone.spacing == pytest.approx([0.5, 0.8])


def test_a_cropped_mask_lies_on_a_scan_and_on_a_picture(scan, tmp_path):
    PIL.Image.fromarray(MASK).save(picture := tmp_path / "a.tif", dpi=(300, 300))
    for image in (scan, picture):
        np.testing.assert_array_equal(laid(drawn_on(image)[3:9, 2:7, :], image, "a.seg.nrrd"), MASK)


def test_a_mask_with_no_place_goes_pixel_for_pixel_and_one_elsewhere_is_refused(scan):
    for given in (MASK, nibabel.Nifti1Image(MASK.T, np.eye(4)), itk.GetImageFromArray(MASK)):
        np.testing.assert_array_equal(read_mask(given, Source(), "a", read_image(scan)).pixels, MASK)
    with pytest.raises(InputError, match="its mask is 6×6 pixels, but its image is 12×12"):
        laid(itk.GetImageFromArray(MASK[::2, ::2]), scan)
    (shifted := drawn_on(scan)).SetOrigin((13, 20, 30))
    with pytest.raises(InputError, match="in different places"):
        laid(shifted, scan)


def segmentation(path, *segments, old=False):
    """Each segment is its name, layer, value and voxels."""
    layers, fields = np.zeros((*FEMUR.shape, 1 + max(layer for _, layer, *_ in segments)), np.uint8), ""
    for number, (name, layer, value, inside) in enumerate(segments):
        layers[inside > 0, layer] = value
        own = {"Name": name} | ({} if old else {"Layer": layer, "LabelValue": value})
        fields += "".join(f"Segment{number}_{key}:={text}\n" for key, text in own.items())
    path.write_bytes(
        f"NRRD0004\ntype: uchar\ndimension: 4\nspace: LPS\nsizes: {layers.shape[-1]} 8 7 6\nencoding: raw\n"
        f"space directions: none (2,0,0) (0,2,0) (0,0,2)\nkinds: list domain domain domain\n{fields}\n".encode()
        + layers.tobytes()
    )
    return Labelled(None, None, read_mask(path, Source(), "a", None))


def numbered(tmp_path, labels, *files):
    cases = {f"c{i}": segmentation(tmp_path / "a.seg.nrrd", *segments) for i, segments in enumerate(files)}
    cases, warnings = in_one_numbering(modelgraph.load_graph(solids.graph(labels, ".nrrd")), "scan", cases)
    return [one.mask for one in cases.values()], warnings


def shown(mask, value):
    return region_of(mask, [value]).within(np.zeros(3, int), np.array(FEMUR.shape)).inside


@pytest.mark.parametrize("old", [False, True])
def test_segments_that_overlap_are_whole(tmp_path, old):
    both = FEMUR | PATELLA
    mask = segmentation(tmp_path / "a.seg.nrrd", ("femur", 0, 1, FEMUR), ("leg", 1, 1, both), old=old).mask
    assert np.array_equal(shown(mask, 1), FEMUR) and np.array_equal(shown(mask, 2), both)
    assert np.array_equal(mask.pixels, FEMUR + 2 * PATELLA) and mask.spacing.tolist() == [2, 2, 2]


USUAL = [("Femur", 0, 1, FEMUR), ("Left patella", 0, 2, PATELLA)]
SWAPPED = [("left patella", 0, 1, PATELLA), ("femur", 0, 2, FEMUR)]
LAYERED = [("left patella", 0, 1, PATELLA), ("femur", 1, 1, FEMUR)]


@pytest.mark.parametrize(
    ("labels", "files"),
    [
        ({"femur": 1, "left_patella": 2}, [SWAPPED, SWAPPED, USUAL, LAYERED]),
        ({"femur": 7, "left_patella": 4}, [USUAL, SWAPPED]),
        ({"a": 1, "b": 2}, [SWAPPED, USUAL, USUAL, USUAL, LAYERED]),
        ({"femur": 1, "b": 2}, [SWAPPED, SWAPPED]),
    ],
)
def test_a_segment_goes_by_its_name(tmp_path, labels, files):
    masks, warnings = numbered(tmp_path, labels, *files)
    for mask in masks:
        for label, inside in zip(labels.values(), (FEMUR, PATELLA), strict=True):
            assert np.array_equal(shown(mask, label), inside)
    assert not warnings


def test_another_structure_is_never_taken_for_an_absent_one_unannounced(tmp_path):
    three, lacking = [*USUAL, ("tibia", 0, 3, TIBIA)], [USUAL[0], ("tibia", 0, 2, TIBIA)]
    mistyped, unnamed = [USUAL[0], ("pattela", 0, 2, PATELLA)], [("Segment_1", 0, 1, FEMUR), ("", 0, 2, PATELLA)]
    masks, warnings = numbered(tmp_path, {"a": 1, "b": 2}, lacking, mistyped, unnamed, three, USUAL, USUAL)
    assert [int(shown(mask, 2).sum()) for mask in masks] == [0, *[PATELLA.sum()] * 5]
    assert len(warnings) == 1 and 'case "c1": its segment "pattela"' in warnings[0]


def test_a_study_of_segmentations_is_loaded_by_name(tmp_path):
    for number, segments in enumerate([USUAL, SWAPPED, LAYERED]):
        segmentation(tmp_path / f"c{number}.seg.nrrd", *segments)
    graph = solids.graph({"femur": 1, "left_patella": 2}, ".nrrd")
    graph |= {"root": str(tmp_path), "sources": {"scan": {"masks": "{case}.seg.nrrd"}}}
    cases = load_dataset(modelgraph.load_graph(graph)).sources["scan"].cases
    assert [np.array_equal(one.mask.pixels, FEMUR + 2 * PATELLA) for one in cases.values()] == [True] * 3
