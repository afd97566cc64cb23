"""One draw of several samples, stacked for a training step."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augscope.core.device import Device
from augscope.core.errors import RecipeError
from augscope.core.sample import Dataset, Sample, SampleList
from augscope.plan.placement import GpuRenderer
from augscope.recipe.augmenter import Augmenter
from augscope.recipe.traces import trace_of
from augscope_ops import devices


class Batch(NamedTuple):
    """Augmented samples. The arrays are NumPy's on the CPU and CuPy's on the GPU; ``torch.from_dlpack`` takes both.

    Attributes
    ----------
    images : array of shape (N, H, W, C), or (N, F, H, W, C)
    masks : array like ``images[..., 0]``, or None
    samples : list of Sample
        Each one's boxes, keypoints and mixing weights, on the host. Its image has no channels, and it has no mask.
    """

    images: Any
    masks: Any
    samples: list[Sample]

    @property
    def targets(self) -> Any:
        """The whole images' classes as soft targets, float32 of shape (N, classes); None if they have no classes."""
        if not any(sample.image_labels for sample in self.samples):
            return None
        count = max(max([*sample.classes, *sample.image_labels], default=0) for sample in self.samples) + 1
        targets = np.stack([sample.soft_target(count) for sample in self.samples])
        return devices.array_module(self.images).asarray(targets)


def render_batch(
    recipe: Augmenter,
    samples: Iterable[Sample],
    *,
    draw: int = 0,
    dataset: Sequence[Sample] | None = None,
    device: str = "auto",
) -> Batch:
    """Augment some samples, and leave their pixels stacked on the device. Each is what calling the recipe returns.

    Parameters
    ----------
    recipe : Recipe or Pipeline
        It must give all samples one size.
    samples : iterable of Sample
    draw : int
        Which of each sample's draws to make; in training, the epoch.
    dataset : sequence of Sample
        Where steps that mix samples find their partners.
    device : "auto", "cpu" or "gpu"
        "auto" is the GPU where there is one that works.
    """
    on_gpu = Device.named(device).gpu and devices.gpu_status().usable
    dataset = dataset if dataset is None or isinstance(dataset, Dataset) else SampleList(dataset)
    images, masks, results = [], [], []
    for sample in samples:
        result, image, mask = _rendered(recipe, sample, draw, dataset, on_gpu)
        images.append(image)
        masks.append(mask)
        results.append(result.but(image=np.empty((*image.shape[:-1], 0), image.dtype), mask=None))
    _check_alike(results, images, masks)
    stack = devices.array_module(images[0]).stack
    return Batch(stack(images), None if masks[0] is None else stack(masks), results)


def _rendered(
    recipe: Augmenter, sample: Sample, draw: int, dataset: Dataset | None, on_gpu: bool
) -> tuple[Sample, Any, Any]:
    device = Device(on_gpu, auto=True)  # Wherever the pixels go, a draw's random choices are small work.
    if on_gpu and not any(step.traits.effect == "unknown" for step in recipe.executed().augmentations):
        planner = recipe.executed()._plan(sample, draw, dataset, device, keep_stages=False)
        if isinstance(renderer := planner.evaluator.renderer, GpuRenderer):
            return trace_of(planner, pixels=False).result, *renderer.left_on_gpu(planner.result, 0)
    result = recipe(sample, draw=draw, dataset=dataset, device=device)
    return result, device.moved(result.image, on_gpu), device.moved(result.mask, on_gpu)


def _check_alike(samples: Sequence[Sample], images: Sequence[Any], masks: Sequence[Any]) -> None:
    if not samples:
        raise RecipeError("A batch needs at least one sample.")
    kinds = [
        f"{image.dtype} of shape {image.shape} {'without' if mask is None else 'with'} a mask"
        for image, mask in zip(images, masks, strict=True)
    ]
    for sample, image, kind in zip(samples, images, kinds, strict=True):
        if kind != kinds[0]:
            hint = " End the recipe with resize or letterbox." if image.shape[-3:-1] != images[0].shape[-3:-1] else ""
            raise RecipeError(
                f"A batch cannot be stacked: {samples[0].name} gives {kinds[0]}, and {sample.name} {kind}.{hint}"
            )
