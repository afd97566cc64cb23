"""Code that runs the recipe with augscope itself, which expresses everything."""

from __future__ import annotations

from augscope.export.script import Code, Script, Shown, block, call, constants, is_built_in, literal
from augscope.recipe import Recipe
from augscope.steps import Paste, RecipeEntry

TITLE = "augscope"

_DATASET = '''\
class AugmentedDataset:
    """A map-style PyTorch Dataset. Each read of a sample makes its next draw."""

    def __init__(self, samples):
        self.samples = samples
        # In shared memory, so that all of a loader's workers see the same numbers.
        self.reads = multiprocessing.RawArray("q", len(samples))
        self.epoch = multiprocessing.RawValue("q", -1)

    def set_epoch(self, epoch):
        """Make this draw of every sample from now on, as in a run that resumes."""
        self.epoch.value = epoch

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        draw = self.epoch.value
        if draw < 0:
            draw = self.reads[index]
            self.reads[index] += 1
        sample = recipe(self.samples[index], draw=draw, dataset=self.samples)
        return {
            "image": sample.image,  # channels last, in the file's own dtype
            "mask": sample.mask,
            "boxes": sample.boxes.xyxy,  # x1, y1, x2, y2 in pixels
            "labels": sample.boxes.labels,
            "crowd": sample.boxes.crowd,
            "keypoints": sample.boxes.keypoints,  # x, y, visibility; or None
            "corners": sample.boxes.corners,  # of rotated boxes; or None
            "outlines": sample.boxes.outlines,
            # The classes of the whole image, mixed as the images were; or None.
            "target": sample.soft_target() if sample.image_labels else None,
            "weights": sample.weights,  # each mixed image's share, by name
            "detections": sample.detections.xyxy,
            "scores": sample.detections.scores,
        }'''

_TRAINING_SAMPLES = '''\
def training_samples(path):
    """Open a dataset. If it has a training split, the other splits are left out."""
    samples = augscope.load_dataset(path)
    return samples.only("train") if "train" in samples.splits else samples'''

_LOADER = '''\
def make_loader(path, batch_size=8, num_workers=2, **options):
    """Return a DataLoader over the training images at `path`. A batch is a list."""
    from torch.utils.data import DataLoader, default_convert

    return DataLoader(
        AugmentedDataset(training_samples(path)),
        batch_size=batch_size,
        shuffle=True,
        num_workers=num_workers,
        collate_fn=default_convert,
        **options,
    )'''

_MAIN = """\
# For your own data: samples = training_samples("path/to/dataset")
samples = [example_sample(name) for name in NAMES]
result = recipe(samples[0], draw=DRAW, dataset=samples)
print(result.image.shape, result.boxes.xyxy, result.detections.xyxy, sep="\\n")"""


def write(recipe: Recipe, shown: Shown) -> Code:
    """Write the recipe, a PyTorch Dataset around it, and an example."""
    script = Script("Python")
    document = {name: literal(value) for name, value in recipe.to_dict().items() if name != "version"}
    document["steps"] = block("[", [_step(step) for step in recipe.steps], "]")
    own_classes = dict.fromkeys(type(step) for step in recipe.steps if not is_built_in(step))
    own_imports = [f"from {each.__module__} import {each.__name__}" for each in own_classes if _can_be_imported(each)]
    for each in own_classes:
        if not _can_be_imported(each):
            script.omissions.append(f"Your step {each.__name__} lies in no module. Copy its class into this file.")
    pasted = [region.source for step in recipe.steps if isinstance(step, Paste) for region in step.regions]
    names = dict.fromkeys([shown.name, "other.jpg", *(source for source in pasted if isinstance(source, str))])
    head = f"recipe = {call('augscope.Recipe', **document)}\n\n{constants(NAMES=list(names), DRAW=shown.draw)}"
    main = _MAIN.replace("example_sample", "example_volume") if shown.has_depth(recipe) else _MAIN
    imports = [["import multiprocessing"], ["import augscope", "import numpy as np"], own_imports]
    return script.code("python", imports, head, [_DATASET, _TRAINING_SAMPLES, _LOADER], main)


def _step(step: RecipeEntry) -> str:
    """A user's own step is written as a call of its class, since no recipe file can name it."""
    if is_built_in(step):
        return literal(step.to_dict())
    return call(type(step).__name__, **{name: literal(value) for name, value in step})


def _can_be_imported(step: type[RecipeEntry]) -> bool:
    return step.__module__ != "__main__" and step.__qualname__ == step.__name__
