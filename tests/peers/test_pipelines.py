"""The libraries' pipelines are accepted as people write them, and tuned without losing anything.

The tests of Albumentations also pass with AlbumentationsX installed in its place.
"""

import numpy as np
import pytest

pytestmark = pytest.mark.peers
A = pytest.importorskip("albumentations")
M = pytest.importorskip("monai.transforms")

import torch  # noqa: E402
from PIL import Image  # noqa: E402
from torchvision import transforms as T  # noqa: E402
from torchvision.transforms import v2  # noqa: E402

import augscope  # noqa: E402
from augscope import Pipeline  # noqa: E402
from augscope.core.parameters import parameters  # noqa: E402
from augscope.interop.loaders import loader_samples  # noqa: E402
from augscope.interop.pipelines import changed_calls  # noqa: E402
from augscope.interop.pipelines.code import TunedChain  # noqa: E402
from tests.audit.loaders import Items  # noqa: E402
from tests.audit.sets import FLIP, scenes, volumes  # noqa: E402

IS_X = tuple(map(int, A.__version__.split(".")[:2])) > (2, 0)
ONLY_X = pytest.mark.skipif(not IS_X, reason="only AlbumentationsX has this")
BOXES = {"bbox_params": A.BboxParams("pascal_voc", label_fields=["classes"], min_visibility=0.1)}
FLOATS = v2.ToDtype(torch.float32, scale=True)
BOTH = ["img", "seg"]


def tuned(code, stage=0, **changes):
    pipeline = Pipeline.of(code)
    return pipeline.but(steps=[each.but(**changes) if at == stage else each for at, each in enumerate(pipeline.steps)])


ACCEPTED = {
    "first_version": lambda: T.Compose([T.RandomResizedCrop(64), T.RandAugment(), T.ToTensor(), T.Normalize(0.5, 0.5)]),
    "first_version_alone": T.RandomHorizontalFlip,
    "pil_and_back": lambda: v2.Compose([v2.ToPILImage(), v2.RandomHorizontalFlip(), v2.PILToTensor(), FLOATS]),
    "pil_function": lambda: T.Compose([T.Lambda(lambda image: image.convert("L")), T.ToTensor()]),
    "sequential": lambda: torch.nn.Sequential(T.RandomHorizontalFlip(), T.Resize(64)),
    "rand_augment": lambda: v2.Compose([v2.RandomHorizontalFlip(), v2.RandAugment(), FLOATS]),
    "monai_nested": lambda: M.Compose(
        [M.Compose([M.LoadImaged(BOTH), M.EnsureChannelFirstd(BOTH)]), M.RandFlipd(BOTH)]
    ),
    "monai_arrays": lambda: M.Compose([M.LoadImage(), M.EnsureChannelFirst(), M.ScaleIntensity(), M.RandFlip(0.5)]),
    "albumentations_mosaic": lambda: A.Compose([A.Mosaic(target_size=(192, 192), cell_shape=(128, 128), p=1)], **BOXES),
    "albumentations_yolo": lambda: A.Compose([A.HorizontalFlip()], bbox_params=A.BboxParams("yolo")),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_valid_pipeline_is_drawn_and_passes_its_audit(name):
    pipeline, samples = Pipeline.of(ACCEPTED[name]()), scenes(count=4)
    assert pipeline(samples[0], dataset=samples).image.dtype == np.uint8
    findings = augscope.audit(pipeline, samples, runs=200)
    assert not findings.faults, findings


@pytest.mark.parametrize(
    "mean, deviation", [((0.7, 0.5, 0.6), (0.1, 0.2, 0.15)), ((0.485, 0.456, 0.406), (0.229,) * 3)]
)
def test_a_librarys_normalize_is_undone_exactly_even_on_a_pale_image(mean, deviation):
    sample = scenes()[0]
    sample = sample.but(image=sample.image // 8 + 130)
    first_version = T.Compose([T.ToTensor(), T.Normalize(mean, deviation)])
    for code in (A.Compose([A.Normalize(mean, deviation)]), first_version):
        assert np.array_equal(Pipeline.of(code)(sample).image, sample.image)
    dataset = Items([sample.image - 100, sample.image], lambda image: (first_version(image), 0))
    assert np.array_equal(list(loader_samples(dataset))[1].image, sample.image)


def test_albumentations_mosaic_brings_its_partners_boxes():
    samples, pipeline = scenes(count=4), Pipeline.of(ACCEPTED["albumentations_mosaic"]())
    assert max(len(pipeline(samples[0], draw=draw, dataset=samples).boxes) for draw in range(5)) > 3


@pytest.mark.parametrize("suffix", ["json", "yaml"])
def test_a_file_that_albumentations_saved_is_a_pipeline(tmp_path, suffix):
    path, sample = tmp_path / f"saved.{suffix}", scenes()[0]
    A.save(A.Compose([A.HorizontalFlip(p=1)], **BOXES), path, suffix)
    assert np.allclose(Pipeline.of(path)(sample).boxes.xyxy[:, 0], 160 - sample.boxes.xyxy[:, 2], atol=1e-3)


def test_a_tuned_albumentations_compose_keeps_its_options():
    options = {
        "p": 0.9,
        "is_check_shapes": False,
        "strict": False,
        "mask_interpolation": 1,
        "save_applied_params": True,
    }
    options |= {"additional_targets": {"depth": "mask"}} | ({"telemetry": False} if IS_X else {})
    compose = A.Compose([A.Rotate()], **BOXES, **options)
    pipeline = tuned(compose, p=1)
    chain = TunedChain(pipeline.source, pipeline.stages)._chain
    assert {name: getattr(chain, name) for name in options} == options
    assert chain.processors["bboxes"].params.min_visibility == 0.1 and compose.transforms[0].p == 0.5


@ONLY_X
def test_a_tuned_albumentations_compose_keeps_its_label_mappings():
    mapping = {"HorizontalFlip": {"parts": dict(enumerate(FLIP))}}
    points = A.KeypointParams("xy", label_fields=["parts"], label_mapping=mapping, remove_invisible=False)
    pipeline = tuned(A.Compose([A.HorizontalFlip(p=0.1)], keypoint_params=points, telemetry=False, **BOXES), p=1)
    sample = scenes(keypoints=True)[0]
    assert np.allclose(pipeline(sample).boxes.keypoints[..., 0], 159 - sample.boxes.keypoints[:, FLIP, 0], atol=1e-3)


def test_monai_gets_a_flat_image_as_its_own_loader_gives_it(tmp_path):
    sample, crop = (
        scenes(boxes=False)[0],
        M.Compose([M.Flipd(BOTH, 0), M.SpatialCropd(BOTH, None, None, (0, 0), (90, 50))]),
    )
    Image.fromarray(sample.image).save(tmp_path / "image.png")
    loaded = M.LoadImage(ensure_channel_first=True)(tmp_path / "image.png")
    expected = crop({"img": loaded, "seg": loaded})["img"].numpy().T
    assert expected.shape == (50, 90, 3) and np.array_equal(Pipeline.of(crop)(sample).image, expected)


@pytest.mark.parametrize(
    "planes", [M.AsDiscreted("seg", to_onehot=5), M.ConvertToMultiChannelBasedOnBratsClassesd("seg")]
)
def test_monais_planes_come_back_as_their_classes(planes):
    (volume,) = volumes()
    mask = np.where(volume.mask == 3, 4, volume.mask).astype(np.uint8)
    mask[:3] = 2
    result = Pipeline.of(M.Compose([planes, M.Flipd(BOTH, 1)]))(volume.but(mask=mask))
    assert np.array_equal(result.mask, mask[:, ::-1])


@pytest.mark.parametrize(
    "code",
    [
        A.Compose([A.RandomResizedCrop((64, 64)), A.ColorJitter(), A.CLAHE(), A.ImageCompression(), A.CoarseDropout()]),
        A.Compose([A.OneOf([A.Blur(), A.RandomGamma(), A.RandomBrightnessContrast()]), A.Downscale(), A.GaussNoise()]),
        v2.Compose(
            [v2.ColorJitter(0.3, hue=0.4), v2.GaussianBlur(5), v2.RandomErasing(), v2.RandomAffine(9, (0.6, 0.6))]
        ),
    ],
    ids=["albumentations", "albumentations_nested", "torchvision"],
)
def test_both_ends_of_every_slider_are_accepted(code):
    tried = 0
    for stage in Pipeline.of(code).stages:
        for name, kind in parameters(type(stage)).items():
            if name in stage.places and hasattr(kind, "span"):
                (low, high), value = kind.span, getattr(stage, name)
                for end in [(low, value[1]), (value[0], high)] if isinstance(value, tuple) else [low, high]:
                    assert getattr(stage.but(**{name: end}), name) == end
                    tried += 1
    assert tried > 15


def test_albumentations_refusal_is_worded_plainly_and_a_call_keeps_its_comma():
    compose = A.Compose([A.RandomResizedCrop((64, 64))])
    assert parameters(type(Pipeline.of(compose).steps[0]))["scale"].span == (0, 1)
    with pytest.raises(augscope.AugscopeError, match="RandomResizedCrop refuses that: scale") as refusal:
        tuned(compose, scale=(0.5, 1.5))
    assert "validation" not in str(refusal.value)
    assert changed_calls(tuned(compose, scale=(0.5, 1))).endswith("scale=(0.5, 1.0)),\n")
