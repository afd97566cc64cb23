"""DICOM, NRRD, HEIC and AVIF, and masks that were saved with shades between their two classes."""

import gzip
import io
import sys

import cv2
import imagecodecs
import nrrd
import numpy as np
import pillow_heif
import pydicom
import pytest
from PIL import Image
from pydicom import encaps, uid

from augscope.core.errors import DataError
from augscope.formats import load_dataset
from tests.formats.making import HEIGHT, PNG, WIDTH, encoded, faults, folder, nifti, rotated_jpeg, square, written

STORED = np.arange(24, dtype=np.uint16).reshape(4, 6) * 10


def tags_of(**values):
    tags = pydicom.Dataset()
    tags.update(values)
    return tags


def dicom(pixels=STORED, photometric="MONOCHROME2", bits=12, codec=None, **values):
    tags = tags_of(SOPClassUID=uid.CTImageStorage, SeriesInstanceUID="1.2.3")
    tags.set_pixel_data(pixels, photometric, bits)
    tags.update(values)
    if codec:
        tags.file_meta.TransferSyntaxUID, encode = codec
        tags.PixelData = encaps.encapsulate([bytes(encode(pixels.view(np.uint16) & 2**bits - 1))])
    return written(tags.save_as, enforce_file_format=True)


def coronal(y, pixels=STORED, **values):
    """A slice whose rows run to the patient's left, and whose columns run down."""
    place = {"ImagePositionPatient": [5, y, 7], "ImageOrientationPatient": [1, 0, 0, 0, 0, -1], "PixelSpacing": [2, 3]}
    return dicom(pixels, **place, **values)


def only_sample(root, files):
    (sample,) = load_dataset(folder(root, files))
    return sample


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (dicom(), STORED),
        (dicom(photometric="MONOCHROME1"), 4095 - STORED),
        (dicom(RescaleSlope=0.5, RescaleIntercept=-1024), (STORED / 2 - 1024).astype(np.float32)),
        (dicom(codec=(uid.JPEGLosslessSV1, imagecodecs.ljpeg_encode)), STORED),
        (dicom(-STORED.view(np.int16), codec=(uid.JPEGLSLossless, imagecodecs.jpegls_encode)), -STORED.view(np.int16)),
    ],
    ids=["plain", "inverted", "rescaled", "lossless JPEG", "signed JPEG-LS"],
)
def test_a_dicom_image_has_the_values_that_it_means(tmp_path, content, expected):
    sample = only_sample(tmp_path, {"a.dcm": content})
    np.testing.assert_array_equal(sample.image[..., 0], expected, strict=True)


@pytest.mark.parametrize("suffix", [".dcm", ""])
def test_a_series_is_ordered_placed_and_rescaled_slice_by_slice(tmp_path, suffix):
    files = {f"ct/IM{name}{suffix}": coronal(y, RescaleSlope=1, RescaleIntercept=y) for name, y in enumerate([4, 0, 8])}
    sample = only_sample(tmp_path, files)
    assert sample.image[:, 0, 0, 0].tolist() == [0, 4, 8]
    assert sample.spacing == (4, 2, 3)
    assert (sample.affine @ [1, 1, 1, 1]).tolist() == [-8, -4, 5, 1]


def test_a_folder_may_hold_several_volumes_and_a_scout(tmp_path):
    files = {f"{echo}_{y}.dcm": coronal(y, EchoNumbers=echo) for echo in (1, 2) for y in (0, 1, 2)}
    files |= {f"other_{y}.dcm": coronal(y, SeriesInstanceUID="1.2.4") for y in (0, 1)} | {"scout.dcm": dicom()}
    shapes = sorted(sample.image.shape[:-1] for sample in load_dataset(folder(tmp_path, files)))
    assert shapes == [(2, 4, 6), (3, 4, 6), (3, 4, 6), (4, 6)]


def test_a_damaged_slice_is_named_and_its_gap_is_said(tmp_path):
    files = {f"ct/{y}.dcm": coronal(y) for y in (0, 1, 3)} | {"ct/2.dcm": coronal(2)[:200]}
    dataset = load_dataset(folder(tmp_path, files))
    assert ["ct/2.dcm" in each.message for each in faults(dataset)] == [True]
    assert "from 1 to 2 mm apart" in dataset.header(0).note


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_a_mask_is_put_in_the_order_of_its_series(tmp_path, suffix):
    files = {f"images/ct/{y}.dcm": coronal(y, STORED + y) for y in (0, 4, 8)}
    labels = (np.stack([STORED + y for y in (0, 4, 8)]) % 7).astype(np.uint8)
    stored = labels.T[:, ::-1]  # Column, row and slice, with the rows from the last to the first.
    affine = np.array([[-3, 0, 0, -5], [0, 0, -4, 0], [0, 2, 0, 1], [0, 0, 0, 1]], float)
    space = {"space": "right-anterior-superior", "space directions": affine[:3, :3].T, "space origin": affine[:3, 3]}
    files[f"masks/ct{suffix}"] = nrrd_of(stored, **space) if suffix == ".nrrd" else nifti(stored, affine)
    np.testing.assert_array_equal(only_sample(tmp_path, files).mask, labels)


@pytest.mark.parametrize("key", ["ImagePositionPatient", "SliceLocation", "InstanceNumber"])
def test_slices_without_an_orientation_are_still_put_in_order(tmp_path, key):
    files = {}
    for name, z in enumerate([2, 1, 3]):
        place = {key: [0, 0, z] if key == "ImagePositionPatient" else z}
        files[f"ct/{name}.dcm"] = dicom(STORED + z, Modality="CT", **place)
    assert only_sample(tmp_path, files).image[:, 0, 0, 0].tolist() == [1, 2, 3]


def test_dicom_without_an_image_is_no_sample_and_patients_are_no_classes(tmp_path):
    report = tags_of(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID="1.2")
    files = {f"{patient}/DICOM/{y}.dcm": coronal(y, STORED + patient) for patient in (1, 2) for y in (0, 1)}
    files["1/DICOM/report.dcm"] = written(report.save_as, enforce_file_format=True, implicit_vr=True)
    dataset = load_dataset(folder(tmp_path, files))
    assert dataset.names == ["1/DICOM", "2/DICOM"]
    assert not dataset.has_image_labels
    assert [(each.kind, each.file) for each in dataset.findings] == [("unused_file", "1/DICOM/report.dcm")]


@pytest.mark.parametrize(("origin", "is_turned"), [(2, True), (0, False)])
def test_a_mask_is_turned_only_if_its_header_shows_the_image_s_voxels(tmp_path, origin, is_turned):
    labels = (VOXELS % 7).astype(np.uint8)
    mirrored = np.diag([-1.0, 1, 1, 1])
    mirrored[0, 3] = origin
    files = {"images/a.nii.gz": nifti(VOXELS, np.eye(4)), "labels/a.nii.gz": nifti(labels, mirrored)}
    np.testing.assert_array_equal(only_sample(tmp_path, files).mask, labels[::-1] if is_turned else labels)


def test_a_cropped_segmentation_is_put_back_in_its_place(tmp_path):
    def placed(voxels, origin):
        return nrrd_of(voxels, **{"space": "LPS", "space directions": 2 * np.eye(3), "space origin": np.array(origin)})

    files = {"a.nrrd": placed(VOXELS, [1.0, 1, 1]), "a.seg.nrrd": placed(np.ones((2, 1, 1), np.uint8), [3.0, 5, 7])}
    assert np.argwhere(only_sample(tmp_path, files).mask).tolist() == [[1, 2, 3], [2, 2, 3]]


@pytest.mark.parametrize("name", ["images/ADE_val_1_seg.png", "masks/ADE_val_1.png"])
def test_ade20k_s_colours_are_classes(tmp_path, name):
    colours = np.dstack([square(10), square(25), square(77)])
    np.testing.assert_array_equal(
        only_sample(tmp_path, {"images/ADE_val_1.png": PNG, name: colours}).mask, square(281, np.uint16)
    )


def test_an_enhanced_file_is_a_volume(tmp_path):
    shared = tags_of(
        PlaneOrientationSequence=[tags_of(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[tags_of(PixelSpacing=[2, 3])],
    )
    frames = [
        tags_of(
            PlanePositionSequence=[tags_of(ImagePositionPatient=[0, 0, z])],
            PixelValueTransformationSequence=[tags_of(RescaleSlope=1, RescaleIntercept=z)],
        )
        for z in (10, 5, 0)
    ]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    sample = only_sample(tmp_path, {"a.dcm": dicom(np.stack([STORED] * 3), **groups)})
    assert sample.image[:, 0, 0, 0].tolist() == [0, 5, 10]
    assert sample.spacing == (5, 2, 3)


VOXELS = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
SPACE = {"space": "left-posterior-superior", "space directions": np.diag([0.5, 2, 3]), "space origin": [1, 2, 3]}


def nrrd_of(voxels, **fields):
    return written(nrrd.write, voxels, fields)


@pytest.mark.parametrize("encoding", ["raw", "gzip", "bzip2", "ascii"])
def test_a_nrrd_volume_lies_where_nifti_would_put_it(tmp_path, encoding):
    sample = only_sample(tmp_path, {"a.nrrd": nrrd_of(VOXELS.astype(">i2"), encoding=encoding, **SPACE)})
    np.testing.assert_array_equal(sample.image[..., 0], VOXELS, strict=True)
    assert (sample.affine @ [4, 3, 2, 1]).tolist() == [-2, -8, 15, 1]


def test_a_flat_nrrd_is_upright(tmp_path):
    np.testing.assert_array_equal(only_sample(tmp_path, {"a.nrrd": nrrd_of(STORED.T)}).image[..., 0], STORED)


def test_slicer_s_layers_become_one_mask_with_names(tmp_path):
    layers = np.stack([VOXELS < 20, VOXELS == 5]).astype(np.uint8)
    fields = {"kinds": ["list", "domain", "domain", "domain"]}
    for at, name in enumerate(["kidney", "cyst"]):
        fields |= {f"Segment{at}_Name": name, f"Segment{at}_Layer": at, f"Segment{at}_LabelValue": 1}
    sample = only_sample(tmp_path, {"a.nrrd": nrrd_of(VOXELS), "a.seg.nrrd": nrrd_of(layers, **fields)})
    np.testing.assert_array_equal(sample.mask, layers.sum(axis=0))
    assert sample.mask_classes == {1: "kidney", 2: "cyst"}


@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        (b"sizes: 2 2 2\nencoding: raw\ndata file: b.png\n\n", "in another file"),
        (b"sizes: 9000 9000 9000\nencoding: raw\n\n", "past the limit"),
        (b"sizes: 2 2 2\nencoding: gzip\n\n" + gzip.compress(bytes(5), mtime=0), "cannot be read"),
    ],
    ids=["detached", "huge", "cut short"],
)
def test_a_nrrd_that_cannot_be_read_is_named(tmp_path, rest, reason):
    dataset = load_dataset(folder(tmp_path, {"a.nrrd": b"NRRD0004\ntype: uchar\ndimension: 3\n" + rest, "b.png": PNG}))
    with pytest.raises(DataError, match=f"a.nrrd .*{reason}"):
        dataset[0]


def heic(pixels, mode="RGB"):
    return written(pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes()).save, quality=-1, chroma=444)


def test_heic_keeps_more_than_8_bits(tmp_path):
    pixels = np.dstack([square(40_000, np.uint16)] * 3)
    image = only_sample(tmp_path, {"a.heic": heic(pixels, "RGB;16")}).image
    assert image.dtype == np.uint16
    np.testing.assert_allclose(image, pixels, atol=400)


def test_avif_is_turned_upright(tmp_path):
    pixels = np.dstack([square(200)] * 3)
    image = only_sample(tmp_path, {"a.avif": rotated_jpeg(pixels, 6, "AVIF")}).image
    assert np.abs(image.astype(int) - np.rot90(pixels, -1)).mean() < 2


@pytest.mark.parametrize(
    ("name", "module", "library", "extra"),
    [
        ("a.dcm", "dicom", "pydicom", "medical"),
        ("a.nrrd", "nrrd", "nrrd", "medical"),
        ("a.heic", "heif", "pillow_heif", "heic"),
    ],
)
def test_a_missing_library_is_named_with_its_extra(tmp_path, monkeypatch, name, module, library, extra):
    contents = {"a.dcm": dicom(), "a.nrrd": nrrd_of(VOXELS), "a.heic": b"\0\0\0\x18ftypheic" + bytes(64)}
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"augscope.formats.images.{module}", raising=False)
    with pytest.raises(DataError, match=rf"{name} .*augscope\[{extra}\]"):
        load_dataset(folder(tmp_path, {name: contents[name]}))[0]


def drawn(*strokes):
    """A mask of discs, each a label, a centre and a radius."""
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    for label, centre, radius in strokes:
        cv2.circle(mask, centre, radius, label, -1)
    return mask


def through_jpeg(pixels, quality=75):
    return np.asarray(Image.open(io.BytesIO(encoded(pixels, "JPEG", quality=quality))))


DISC = drawn((255, (40, 40), 25))
BLURRED = cv2.GaussianBlur(DISC, (0, 0), 1.5)


@pytest.mark.parametrize(
    ("name", "content", "label"),
    [
        ("a.jpg", encoded(DISC, "JPEG", quality=95), 255),
        ("a.jpg", encoded(np.dstack([DISC] * 3), "JPEG", quality=30), 255),
        ("a.jpg", encoded(DISC // 255 * 128, "JPEG"), 128),
        ("a.jpg", encoded(np.dstack([DISC, 0 * DISC, 0 * DISC]), "JPEG"), 0xFF0000),
        ("a.webp", encoded(DISC, "WEBP"), 255),
        ("a.png", through_jpeg(DISC), 255),
        ("a.png", BLURRED, 255),
        ("a.png", cv2.resize(cv2.resize(DISC, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC), (WIDTH, HEIGHT)), 255),
        ("a.png", np.dstack([0 * DISC] * 3 + [BLURRED]), 255),
        ("a.npy", written(np.save, BLURRED / 255), 1),
        ("a.png", BLURRED.astype(np.uint16) * 257, 65535),
        ("a.png", encoded(Image.fromarray(BLURRED).convert("RGB").quantize(16)), 255),
        ("a.gif", encoded(Image.fromarray(BLURRED).convert("RGB"), "GIF"), 255),
    ],
    ids=range(13),
)
def test_a_mask_with_shades_has_two_classes(tmp_path, name, content, label):
    dataset = load_dataset(folder(tmp_path, {"images/a.png": PNG, f"masks/{name}": content}))
    sample = dataset[0]
    assert np.unique(sample.mask).tolist() == [0, label]
    assert np.mean((sample.mask > 0) != (DISC > 0)) < 0.01
    assert sample.ignore_label is None
    assert dataset.read_mask(0).smoothed


def test_a_thin_object_that_smoothing_has_dimmed_is_still_white(tmp_path):
    line = cv2.line(np.zeros_like(DISC), (3, 5), (90, 70), 255)
    files = {"images/a.png": PNG, "masks/a.png": cv2.GaussianBlur(line, (0, 0), 0.5)}
    assert np.unique(only_sample(tmp_path, files).mask).tolist() == [0, 255]


def test_a_jpeg_of_zeros_and_ones_has_no_third_class(tmp_path):
    content = encoded(1 - DISC // 255, "JPEG", quality=95)
    assert np.asarray(Image.open(io.BytesIO(content))).max() == 2
    assert only_sample(tmp_path, {"images/a.png": PNG, "masks/a.jpg": content}).mask.max() == 1


def lanes():
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    mask[:, [10, 14, 18, 22, 26]] = [20, 70, 120, 170, 220]
    return mask


@pytest.mark.parametrize(
    "mask",
    [
        drawn((255, (40, 40), 26), (128, (40, 40), 25)),
        drawn((128, (40, 40), 26), (255, (40, 40), 25)),
        drawn((255, (30, 40), 21), (1, (30, 40), 20), (255, (70, 40), 2), (150, (70, 40), 1), (2, (5, 5), 3)),
        drawn((255, (40, 40), 25), (85, (40, 40), 8), (170, (70, 40), 6)),
        drawn((255, (20, 20), 9), (60, (90, 70), 0), (120, (80, 70), 0)),
        np.arange(200, dtype=np.uint8).reshape(10, 20).repeat(8, 0).repeat(5, 1),
        np.arange(256, dtype=np.uint8).repeat(32)[: HEIGHT * WIDTH].reshape(HEIGHT, WIDTH),
        np.random.default_rng(0).integers(0, 256, (20, 25), np.uint8).repeat(4, 0).repeat(4, 1),
        lanes(),
    ],
    ids=["border", "trimap", "ignore", "levels", "points", "instances", "stripes", "blocks", "lanes"],
)
def test_a_mask_of_many_classes_is_left_alone(tmp_path, mask):
    np.testing.assert_array_equal(only_sample(tmp_path, {"images/a.png": PNG, "masks/a.png": mask}).mask, mask)


def test_a_jpeg_of_three_classes_is_not_taken_for_two(tmp_path):
    content = encoded(drawn((255, (30, 40), 20), (128, (60, 40), 10)), "JPEG")
    dataset = load_dataset(folder(tmp_path, {"images/a.png": PNG, "masks/a.jpg": content}))
    assert abs(int(dataset[0].mask[40, 60]) - 128) < 5
    assert [each.kind for each in faults(dataset)] == ["mask_lossy"]
