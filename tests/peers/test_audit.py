"""Full audits of pipelines in Albumentations, torchvision and MONAI."""

import pytest

pytestmark = pytest.mark.peers
for library in ("albumentations", "torchvision", "monai"):
    pytest.importorskip(library)

import augscope  # noqa: E402
from tests.audit.sets import set_for  # noqa: E402
from tests.peers import pipelines  # noqa: E402

SOUND, FAULTY = pipelines.SOUND, pipelines.FAULTY


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_pipeline_passes(name):
    findings = augscope.audit(SOUND[name], set_for(name))
    assert not findings.faults, findings
    assert findings.runs <= 500


@pytest.mark.parametrize("name", FAULTY)
def test_a_planted_fault_is_found(name):
    pipeline, kind = FAULTY[name]
    findings = augscope.audit(pipeline, set_for(name))
    assert kind in [finding.kind for finding in findings.faults], findings
    assert findings.runs <= 500


@pytest.mark.parametrize(
    ("name", "stage"),
    [
        ("a_pose_flip", "HorizontalFlip (stage 2)"),
        ("t_grey_padding", "Pad (stage 2)"),
        ("m_default_interpolation", "RandRotated (stage 2)"),
    ],
)
def test_the_transform_at_fault_is_named(name, stage):
    assert augscope.audit(FAULTY[name][0], set_for(name), runs=300).faults[0].transform == stage
