"""A batch is planned in one walk, and each of its samples is exactly what calling the recipe gives."""

import dataclasses
import gc
import random

import numpy as np
import pytest

from augscope import Boxes, Recipe, RecipeError
from augscope.plan import shapes
from augscope.recipe import PRESETS
from augscope.recipe.batches import render_batch
from augscope.recipe.planner import Planner
from tests.recipe.test_pinned_draws import STEPS, labelled

NEWER_STEPS = [{"op": "rotate90", "turns": [0, 3]}, {"op": "noise"}, {"op": "elastic"}, {"op": "yolo_cutmix"}]
RESIZE = {"op": "resize", "size": [40, 48]}


def mixed_set():
    """Of several sizes and splits of labels: with every kind, with plain boxes, with fewer keypoints, and with none."""
    samples = [labelled(number).but(detections=Boxes.of(), image_labels=(number % 3,)) for number in range(7)]
    samples = [sample.but(classes={0: "left_paw", 1: "right_paw", 2: "tail"}) for sample in samples]
    samples[1] = samples[1].but(boxes=Boxes.of(samples[1].boxes.xyxy, crowd=[0, 1, 0], difficult=[1, 0, 0]))
    samples[2] = samples[2].but(boxes=Boxes.of(), image=samples[2].image[:40, :48], mask=samples[2].mask[:40, :48])
    samples[3] = samples[3].but(image=samples[3].image[:50], mask=samples[3].mask[:50].astype(np.uint16) + 300)
    boxes = samples[4].boxes
    samples[4] = samples[4].but(boxes=boxes.but(keypoints=boxes.keypoints[:, [0, 1, 2, 0]]))
    return samples


def described(sample):
    boxes = {name: column if column is None else column.tolist() for name, column in vars(sample.boxes).items()}
    boxes["segments"] = [[ring.tolist() for ring in rings] for rings in sample.boxes.outlines]
    pieces = [[np.asarray(value).tolist() for value in dataclasses.astuple(piece)[:2]] for piece in sample.pieces]
    return repr((boxes, pieces, sample.weights, sample.class_weights, sample.detections.xyxy.tolist()))


def check_batch(recipe, samples, dataset, draw=3):
    batch = render_batch(recipe, samples, draw=draw, dataset=dataset, device="cpu")
    for sample, image, mask, labels in zip(samples, *batch, strict=True):
        expected = recipe(sample, draw=draw, dataset=dataset)
        np.testing.assert_array_equal(image, expected.image)
        np.testing.assert_array_equal(mask, expected.mask)
        assert described(labels) == described(expected)


@pytest.mark.parametrize("seed", range(60))
def test_random_recipes(seed):
    rng, every = random.Random(seed), STEPS + NEWER_STEPS
    steps = [every[seed % len(every)], *rng.sample(every[:7] + every[9:14], seed % 3)]
    rng.shuffle(steps)
    rules = rng.choice([{}, {"box_from": "outline", "visible_by": "bounds"}, {"box_from": "corners", "min_size": 4}])
    recipe = Recipe(seed=seed, steps=[*(step | {"p": rng.choice([1, 0.6])} for step in steps), RESIZE], **rules)
    dataset = mixed_set()
    check_batch(recipe, [*dataset, dataset[0]], dataset)


def test_yolos_default_plans_sixteen_samples_in_one_walk(monkeypatch):
    plans, start = [], Planner.__init__
    monkeypatch.setattr(Planner, "__init__", lambda *given, **options: plans.append(1) or start(*given, **options))
    samples = [labelled(number).but(detections=Boxes.of()) for number in range(16)]
    assert render_batch(PRESETS["YOLO's default"], samples, dataset=samples, device="cpu").images.shape[0] == 16
    assert len(plans) == 1


def test_samples_of_two_splits_mix_each_with_its_own():
    dataset = [sample.but(split="val" if at % 2 else "train") for at, sample in enumerate(mixed_set())]
    check_batch(Recipe(steps=[RESIZE, {"op": "cutmix"}]), dataset, dataset)


def test_a_partners_detections_come_along():
    dataset = [*mixed_set()[:2], labelled(9)]
    check_batch(Recipe(steps=[{"op": "mosaic", "size": 50}]), dataset[:2], dataset)


def test_an_error_names_the_sample_at_fault():
    samples = mixed_set()
    samples[5] = samples[5].but(skeletons={})
    with pytest.raises(RecipeError, match=r"step 1 \(flip\) on 5.png"):
        render_batch(Recipe(steps=[{"op": "flip"}, RESIZE]), samples, device="cpu")
    with pytest.raises(RecipeError, match=r"0\.png gives .* 2\.png .* End the recipe with resize"):
        render_batch(Recipe(), samples, device="cpu")


def test_what_is_kept_between_draws_follows_changes_and_goes_with_its_sample():
    recipe, dataset = Recipe(steps=[{"op": "affine", "degrees": 30}, {"op": "cutmix"}]), [labelled(0), labelled(1)]
    assert list(recipe(dataset[0], dataset=dataset).weights) == ["0.png", "1.png"]
    dataset[1] = labelled(2)
    dataset[0].boxes.segments[1] = None
    fresh = [dataset[0].but(boxes=dataset[0].boxes[:]), labelled(2)]
    assert described(recipe(dataset[0], dataset=dataset)) == described(recipe(fresh[0], dataset=fresh))
    assert recipe.model_copy(update={"steps": ()})(dataset[0]).image.tolist() == dataset[0].image.tolist()
    gc.collect()
    known = len(shapes._known)
    del dataset, fresh
    gc.collect()
    assert len(shapes._known) == known - 4
