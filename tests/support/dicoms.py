"""Small synthetic DICOM files."""

import pydicom
from pydicom import uid


def item(**fields):
    data = pydicom.Dataset()
    data.update(fields)
    return data


def write(path, pixels, kind=uid.CTImageStorage, photometric="MONOCHROME2", **fields):
    data = item(SOPClassUID=kind, SeriesInstanceUID="1.2.3", PatientName="Synthetic^Name")
    data.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    data.update(fields)
    path.parent.mkdir(parents=True, exist_ok=True)
    data.save_as(path, enforce_file_format=True)
    return path


def write_slice(path, pixels, position, axes=(1, 0, 0, 0, 1, 0), spacing=(0.8, 0.5), **fields):
    place = {"ImagePositionPatient": list(map(float, position)), "ImageOrientationPatient": list(map(float, axes))}
    return write(path, pixels, PixelSpacing=list(spacing), **place, **fields)


def write_enhanced(path, frames, positions, slopes=None):
    """Pixels are 0.5 mm across and 0.8 mm down."""
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.8, 0.5], SliceThickness=9)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
    )
    own = [item(PlanePositionSequence=[item(ImagePositionPatient=list(map(float, place)))]) for place in positions]
    for frame, slope in zip(own, slopes or (), strict=False):
        frame.PixelValueTransformationSequence = [item(RescaleSlope=slope, RescaleIntercept=-5, RescaleType="US")]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": own}
    return write(path, frames if len(frames) > 1 else frames[0], uid.EnhancedMRImageStorage, **groups)
