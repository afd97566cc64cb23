import cv2
import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from augscope.formats import label_counts, load_dataset, read_array
from tests.formats.making import (
    HEIGHT,
    JPEG,
    PIXELS,
    PNG,
    SAMPLE_DATA,
    WIDTH,
    all_findings,
    encoded,
    folder,
    rotated_jpeg,
    square,
    written,
    zipped,
)

GREY, DEEP = PIXELS[..., :1], PIXELS.astype(np.uint16) * 201
FLOAT = (GREY / 7 - 3).astype(np.float32)
RGBA = np.dstack([PIXELS, GREY])
STACK = np.stack([GREY + step for step in range(6)])
CMYK = np.dstack([~PIXELS, 0 * GREY])
PALETTE = Image.fromarray(PIXELS).quantize(16)


def tiff(pixels, **options):
    return written(tifffile.imwrite, pixels, **options)


def page_by_page(buffer):
    with tifffile.TiffWriter(buffer) as writer:
        for page in STACK:
            writer.write(page[..., 0])


def nifti(voxels):
    return nibabel.Nifti1Image(voxels, np.eye(4)).to_bytes()


PICTURES = {
    "rgb.png": (PNG, PIXELS),
    "really a png.JPG": (PNG, PIXELS),
    "grey.png": (encoded(GREY[..., 0]), GREY),
    "rgba.png": (encoded(RGBA), RGBA),
    "palette.png": (encoded(PALETTE), np.asarray(PALETTE.convert("RGB"))),
    "bits.png": (encoded(GREY[..., 0] > 99), (GREY > 99) * np.uint8(255)),
    "deep.png": (imagecodecs.png_encode(DEEP), DEEP),
    "a.bmp": (encoded(PIXELS, "BMP"), PIXELS),
    "a.webp": (encoded(PIXELS, "WEBP", lossless=True), PIXELS),
    "still.gif": (encoded(PALETTE, "GIF"), np.asarray(PALETTE.convert("RGB"))),
    "lzw.tif": (tiff(DEEP, compression="lzw"), DEEP),
    "float.tiff": (tiff(FLOAT[..., 0], byteorder=">"), FLOAT),
    "planar.tif": (tiff(PIXELS.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"), PIXELS),
    "cmyk.tif": (tiff(CMYK, photometric="separated"), PIXELS),
    "palette.tif": (encoded(PALETTE, "TIFF"), np.asarray(PALETTE.convert("RGB"))),
    "stack.tif": (tiff(STACK[..., 0]), STACK),
    "imagej.tif": (tiff(STACK[..., 0], imagej=True, metadata={"axes": "ZYX"}), STACK),
    "imagej unnamed axis.tif": (tiff(STACK[..., 0], imagej=True, metadata={"mode": "grayscale"}), STACK),
    "pages.tif": (written(page_by_page), STACK),
    "hw.npy": (written(np.save, FLOAT[..., 0]), FLOAT),
    "chw.npy": (written(np.save, PIXELS.transpose(2, 0, 1)), PIXELS),
    "fortran.npy": (written(np.save, np.asfortranarray(DEEP.astype(">u2"))), DEEP),
    "volume.npy": (written(np.save, STACK[..., 0]), STACK),
    "volume.nii": (nifti(STACK[..., 0].astype(np.int16)), STACK.astype(np.int16)),
}


@pytest.mark.parametrize("name", PICTURES)
@pytest.mark.parametrize("in_zip", [False, True])
def test_values_are_kept(name, in_zip, tmp_path):
    data, expected = PICTURES[name]
    dataset = load_dataset(folder(tmp_path, {"set.zip": zipped({name: data})} if in_zip else {name: data}))
    np.testing.assert_array_equal(dataset[0].image, expected, strict=True)
    outline = dataset.read(0, image=False)
    assert (outline.image.shape, outline.image.dtype) == ((*expected.shape[:-1], 0), expected.dtype)
    assert outline.kind == ("image" if expected.ndim == 3 else "volume")
    assert dataset.preview(0).shape == expected.shape[-3:]


def test_cmyk_jpeg_is_rgb(tmp_path):
    red = Image.new("CMYK", (16, 8), (0, 255, 255, 0))
    image = load_dataset(folder(tmp_path, {"a.jpg": encoded(red, "JPEG")}))[0].image
    np.testing.assert_allclose(image[4, 4], [255, 0, 0], atol=3)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_orientation_is_pillows(orientation, kind, tmp_path):
    path = folder(tmp_path, {f"a.{kind}": rotated_jpeg(PIXELS, orientation, kind)}) / f"a.{kind}"
    with Image.open(path) as picture:
        expected = np.asarray(ImageOps.exif_transpose(picture))
    dataset = load_dataset(path)
    np.testing.assert_array_equal(dataset[0].image, expected)
    assert dataset.read(0, image=False).size == expected.shape[:2]


def test_preview_decodes_less_of_a_jpeg(tmp_path):
    assert load_dataset(folder(tmp_path, {"a.jpg": JPEG})).preview(0, 20).shape == (HEIGHT // 4, WIDTH // 4, 3)


def test_nifti_is_scaled_as_nibabel_scales_it(tmp_path):
    volume = nibabel.Nifti1Image(STACK[..., 0] / 3 - 20.0, np.eye(4), dtype=np.int16)
    nibabel.save(volume, tmp_path / "a.nii.gz")
    expected = nibabel.load(tmp_path / "a.nii.gz").get_fdata()
    np.testing.assert_allclose(load_dataset(tmp_path)[0].image[..., 0], expected, atol=1e-4)


def test_a_volume_keeps_its_channels_or_says_what_is_left_out(tmp_path, monkeypatch):
    voxels = np.stack([STACK[..., 0], 0 * STACK[..., 0]], -1)
    dataset = load_dataset(folder(tmp_path, {"a.nii": nifti(voxels)}))
    np.testing.assert_array_equal(dataset[0].image, voxels)
    assert all_findings(dataset) == []
    monkeypatch.setattr("augscope.formats.images.nifti.MAX_CHANNELS", 1)
    dataset = load_dataset(tmp_path)
    np.testing.assert_array_equal(dataset[0].image, STACK)
    assert [each.message for each in all_findings(dataset)] == ["Only the first of its 2 volumes is read."]


def test_clips(tmp_path, monkeypatch):
    frames = [Image.new("RGB", (8, 6), colour) for colour in ("red", "blue", "white")]
    gif = encoded(frames[0], "GIF", save_all=True, append_images=frames[1:])
    video = SAMPLE_DATA / "clip/bunny.mp4"
    dataset = load_dataset(folder(tmp_path, {"set.zip": zipped({"a.gif": gif, "b.MP4": video.read_bytes()})}))
    first, second = dataset
    assert first.kind == second.kind == "clip"
    assert first.image[:, 0, 0].tolist() == [[255, 0, 0], [0, 0, 255], [255, 255, 255]]
    assert second.image.shape == (32, 270, 480, 3)
    np.testing.assert_array_equal(second.image[0], cv2.VideoCapture(str(video)).read()[1][..., ::-1])
    monkeypatch.setattr("augscope.formats.images.common.MAX_CLIP_PIXELS", 5 * 270 * 480)
    short = load_dataset(video)
    assert len(short[0].image) == 5
    assert [(each.kind, each.fault) for each in all_findings(short)] == [("partly_read", False)]


def masked(tmp_path, *masks, extra=None, **options):
    files = {f"images/{at}.jpg": JPEG for at in range(len(masks))} | (extra or {})
    return load_dataset(folder(tmp_path, files | {f"masks/{at}.png": mask for at, mask in enumerate(masks)}), **options)


@pytest.mark.parametrize(
    ("mask", "label"),
    [
        (np.dstack([square(3)] * 3), 3),
        (np.dstack([square(3)] * 3 + [square() * 0 + 255]), 3),
        (np.dstack([square(0)] * 3 + [square(255)]), 255),
        (np.dstack([square(0) + 255] * 3 + [square(255)]), 255),
        (np.dstack([square(0), square(255)]), 255),
        (square().astype(bool), 1),
        (written(np.save, square().astype(bool)), 1),
        (written(np.save, square(70_000, np.float32)), 70_000),
        (tiff(square(70_000, np.int32)), 70_000),
    ],
    ids=["grey as RGB", "opaque", "alpha", "white on clear", "grey and alpha", "bits", "bool", "float", "int32"],
)
def test_masks_of_every_storage(mask, label, tmp_path):
    sample = masked(tmp_path, mask)[0]
    np.testing.assert_array_equal(sample.mask, square(label, int))
    assert sample.mask.dtype.kind in "iu"
    assert sample.ignore_label is None


def test_a_colour_has_one_label_in_all_masks(tmp_path):
    red = np.dstack([square(200), square(0), square(0)])
    both = red.copy()
    both[:5] = 0, 0, 90
    first, second = masked(tmp_path, red, both)
    assert first.mask[30, 20] == second.mask[30, 20] != second.mask[0, 0]


@pytest.mark.parametrize(
    "legend",
    [
        {"labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nsky:9,9,9::\nroad:200,0,0::\n"},
        {"class_dict.csv": "name,r,g,b\nsky, 9, 9, 9\nroad, 200, 0, 0\nvoid,0,0,0\n"},
    ],
)
def test_a_legend_numbers_and_names_colours(legend, tmp_path):
    red, grey = masked(
        tmp_path, np.dstack([square(200), square(0), square(0)]), np.dstack([square(9)] * 3), extra=legend
    )
    assert (red.mask_classes[red.mask[30, 20]], red.mask.max()) == ("road", 2)
    assert (grey.mask_classes[grey.mask[30, 20]], grey.mask.max()) == ("sky", 1)


def with_labels(*labels):
    return np.resize(np.array([0, *labels], np.uint16 if max(labels) > 255 else np.uint8), (HEIGHT, WIDTH))


@pytest.mark.parametrize(
    ("labels", "ignored"),
    [
        ((1, 255), 255),
        ((62, 255), 255),
        ((128, 255), None),
        ((85, 170, 255), None),
        (range(1, 256), None),
        ((1, 255, 256), None),
    ],
)
def test_255_is_ignored_only_among_class_numbers(labels, ignored, tmp_path):
    assert masked(tmp_path, with_labels(*labels))[0].ignore_label == ignored


def test_a_mask_of_0_and_255_follows_its_set_and_the_user(tmp_path):
    masks = with_labels(255), with_labels(1, 255), with_labels(2, 255)
    assert masked(tmp_path, *masks)[0].ignore_label == 255
    assert masked(tmp_path, *masks, ignore_label=None)[1].ignore_label is None
    assert masked(tmp_path, *masks, ignore_label=2)[2].ignore_label == 2


def test_label_counts_are_numpys():
    labels = np.random.default_rng(0).integers(-2, 4, 5000).repeat(1000)
    assert label_counts(labels) == dict(zip(*np.unique(labels, return_counts=True), strict=True))


def test_read_array_takes_a_path_or_bytes(tmp_path):
    data = written(np.save, FLOAT)
    np.testing.assert_array_equal(read_array(data), FLOAT, strict=True)
    np.testing.assert_array_equal(read_array(folder(tmp_path, {"a.npy": data}) / "a.npy"), FLOAT, strict=True)
