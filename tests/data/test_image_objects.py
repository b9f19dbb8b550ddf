"""nibabel and SimpleITK images, and masks as arrays, through training, fitting and evaluation."""

import nibabel
import numpy as np
import pytest
import SimpleITK as itk

import modelgraph
from modelgraph.data.loading import load_dataset
from modelgraph.errors import InputError
from modelgraph.model.masks import label_image
from tests.support import solids

SOURCE = {"images": "{case}", "masks": "{case}"}
NODES = {"disc": {"kind": "generic", "label": 1, "points": 60, "appearance": {"model": "regression", "starts": 150}}}
AFFINE = np.diag([1.0, 1, 6, 1])


def stack(seed):
    """Three slices of a synthetic cone, and its mask, as [z, y, x]."""
    random, (z, y, x) = np.random.default_rng(seed), np.indices((3, 36, 44))
    centre, radii = random.normal([22, 18], 1.5), random.uniform([10, 6], [13, 8])
    mask = (np.hypot((x - centre[0]) / radii[0], (y - centre[1]) / radii[1]) < 1 - 0.1 * z).astype(np.uint8)
    return (60 + 100 * mask + random.normal(0, 8, mask.shape)).astype(np.float32), mask


def by_nibabel(voxels):
    return nibabel.Nifti1Image(voxels.T, AFFINE)


def by_itk(voxels):
    """The same volume, stored another way."""
    image = itk.GetImageFromArray(voxels)
    image.SetSpacing((1, 1, 6))
    image.SetDirection(np.diag([-1.0, -1, 1]).ravel())
    return itk.DICOMOrient(image, "SPL")


def test_thin_stacks_in_memory_train_fit_and_score():
    kinds = [(by_nibabel, np.asarray), (by_nibabel, by_itk), (by_itk, by_nibabel), (by_itk, by_itk)] * 2
    pairs = [(image(stack(seed)[0]), mask(stack(seed)[1])) for seed, (image, mask) in enumerate(kinds)]
    images, masks = map(list, zip(*pairs, strict=True))
    graph = {"sources": {"scan": {}}, "nodes": NODES}
    (evaluation,) = modelgraph.evaluate(graph, range(6), [6, 7], images=images, masks=masks, jobs=1)
    assert min(case.dice for case in evaluation.cases) > 0.9
    model = modelgraph.train(graph, range(6), images=images, masks=masks)
    voxels, truth = stack(20)
    first, *others = model.fit(by_nibabel(voxels)), model.fit(by_itk(voxels)), model.fit(voxels, spacing=(1, 1, 6))
    assert solids.overlap(label_image(model, first, "scan").pixels == 1, truth == 1) > 0.9
    for other in others:
        np.testing.assert_allclose(other.landmarks, first.landmarks, atol=0.05)


def test_a_mask_in_nibabels_order_is_told_so():
    (voxels, mask), graph = stack(0), modelgraph.load_graph({"sources": {"scan": SOURCE}, "nodes": NODES})
    with pytest.raises(InputError, match="transpose it"):
        load_dataset(graph, images=[by_nibabel(voxels)], masks=[mask.T])
