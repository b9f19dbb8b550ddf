import PIL.Image
import pytest

from tests.support.studies import CASES, IMAGES


@pytest.fixture
def folder(tmp_path):
    for case, image in zip(CASES, IMAGES, strict=True):
        PIL.Image.fromarray(image).save(tmp_path / f"{case}.png")
    return tmp_path
