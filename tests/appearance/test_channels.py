"""The 2D descriptor kernels against SciPy and plain NumPy."""

import numpy as np
import pytest
from scipy import ndimage

from modelgraph.appearance.features import gradients
from modelgraph.appearance.view import View
from modelgraph.io.image import Image
from modelgraph.kernels import channels
from modelgraph.kernels.patches import patch_statistics

RANDOM = np.random.default_rng(0)
PIXELS = ndimage.gaussian_filter(RANDOM.normal(size=(96, 112)), 2.5).astype(np.float32)


def described(image, centre, angle=0.0, cell=8.0):
    view, pose = View(image, np.zeros(7), image.bounds), np.array([[0, 0, 0, 0, 0, angle, 0.0]])
    return gradients.GradientHistograms().describe(view, cell, np.array([[centre]], float), pose, gradients.GRID)[0, 0]


def test_halving_takes_block_means():
    out = np.empty((48, 56), np.float32)
    channels.halve(PIXELS, out)
    np.testing.assert_allclose(out, PIXELS.reshape(48, 2, 56, 2).mean((1, 3)), atol=1e-6)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_an_octave_of_bytes_is_their_block_means(number):
    image, side = Image.from_array(RANDOM.integers(0, 256, (67, 99), np.uint8)), 2**number
    expected = image.pixels[: 67 // side * side, : 99 // side * side].reshape(67 // side, side, -1, side).mean((1, 3))
    np.testing.assert_allclose(gradients.octave(View(image, np.zeros(7), image.bounds), number), expected)


@pytest.mark.parametrize("sigma", [0.9, 2.2])
def test_resampling_is_a_gaussian_filter_with_the_edge_repeated(sigma):
    taps = [(np.empty(count, np.int64), np.empty((count, 16), np.float32)) for count in (48, 56)]
    for starts, weights in taps:
        channels.gaussian_taps(0.0, 2.0, sigma, starts, weights)
    out = np.empty((48, 56), np.float32)
    channels.resample(PIXELS, *taps[0], *taps[1], np.empty(110 + 16, np.float32), out)
    expected = ndimage.gaussian_filter(PIXELS, sigma, mode="nearest", radius=int(channels.REACH * sigma))
    np.testing.assert_allclose(out, expected[::2, ::2], atol=1e-6)


def test_orientations_add_up_to_the_rooted_gradient_and_are_blurred():
    out = np.empty((47, 55 * 8), np.float32)
    channels.orient(PIXELS, np.empty((4, 112), np.float32), np.zeros((6, 59 * 8), np.float32), out)
    gradient = (PIXELS[1:-1, 2:] - PIXELS[1:-1, :-2]) + 1j * (PIXELS[2:, 1:-1] - PIXELS[:-2, 1:-1])
    rooted = (gradient / np.sqrt(abs(gradient))).reshape(47, 2, 55, 2).sum((1, 3))
    expected = ndimage.gaussian_filter(rooted, 0.8, mode="constant", radius=2)
    assert out.min() >= 0
    np.testing.assert_allclose(out.reshape(47, 55, 8) @ np.exp(2j * np.pi * np.arange(8) / 8), expected, atol=5e-4)


def test_a_descriptor_ignores_gain_and_offset_and_has_unit_length():
    plain, scaled = (described(Image.from_array(pixels), (50, 44)) for pixels in (PIXELS, 300 * PIXELS + 40))
    assert np.linalg.norm(plain) == pytest.approx(1, abs=1e-5)
    np.testing.assert_allclose(plain, scaled, atol=1e-3)


def test_a_descriptor_turns_with_the_image():
    turned = Image.from_array(np.rot90(PIXELS, -1))  # (x, y) goes to (95 − y, x)
    expected = described(Image.from_array(PIXELS), (50, 44), 0.3)
    np.testing.assert_allclose(described(turned, (95 - 44, 50), 0.3 + np.pi / 2), expected, atol=2e-3)


def test_a_mirrored_view_sees_what_flipped_pixels_show():
    expected = described(Image.from_array(PIXELS[:, ::-1]), (111 - 50, 44), 0.2)
    np.testing.assert_allclose(described(Image.from_array(PIXELS).mirror(), (-50, 44), 0.2), expected, atol=2e-3)


def test_a_descriptor_is_the_same_at_another_spacing():
    wide = Image.from_array(ndimage.zoom(PIXELS, (1, 2), grid_mode=True, mode="nearest")).with_spacing([0.5, 1], "test")
    assert described(wide, (50.25, 44)) @ described(Image.from_array(PIXELS), (50, 44)) > 0.995


def test_off_the_image_there_is_nothing():
    assert not described(Image.from_array(PIXELS), (500, -300)).any()


def test_patch_statistics_are_those_of_the_pixels():
    offsets = np.array([[x, y, 0.0] for x in (-1, 0, 1) for y in (-1, 0, 1)])
    out = np.empty((2, 2))
    patch_statistics(PIXELS[None], np.array([5.0, 0, 0]), np.array([[15.0, 30, 0], [200, 30, 0]]), offsets, out)
    np.testing.assert_allclose(out[:, 0], [PIXELS[29:32, 19:22].mean(), PIXELS[29:32, 19:22].std()], atol=1e-6)
    assert np.isnan(out[:, 1]).all()
