"""One draw of several samples, stacked for a training step."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from augscope.core.device import Device
from augscope.core.errors import RecipeError
from augscope.core.sample import Dataset, Sample, SampleList
from augscope.plan.gpu_batches import rendered_on_gpu, stacked_on_gpu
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
        return devices.to_gpu(targets) if devices.is_device_array(self.images) else targets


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
    if on_gpu and not any(step.traits.effect == "unknown" for step in recipe.executed().augmentations):
        host = Device()  # Wherever the pixels go, a draw's random choices are small work.
        planners = [recipe.executed()._plan(sample, draw, dataset, host, keep_stages=False) for sample in samples]
        results = [trace_of(planner, pixels=False).result for planner in planners]
        images, masks = rendered_on_gpu([(planner.evaluator.renderer, planner.result, 0) for planner in planners])
    else:
        results = [recipe(sample, draw=draw, dataset=dataset, device=Device(on_gpu, auto=True)) for sample in samples]
        images, masks = [result.image for result in results], [result.mask for result in results]
    _check_alike(results, images, masks)
    blank = np.empty((*images[0].shape[:-1], 0), images[0].dtype)
    stack: Any = stacked_on_gpu if on_gpu else np.stack
    labels = [result.but(image=blank, mask=None) for result in results]
    return Batch(stack(images), None if masks[0] is None else stack(masks), labels)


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
