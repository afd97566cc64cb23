"""Every planted fault is found, and nothing in a sound pipeline is."""

import pytest

import augscope
from tests.audit.functions import FAULTY, SOUND
from tests.audit.sets import set_for

QUICK = 160
"""Runs. The libraries' pipelines, among the peers' tests, get full audits."""


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_function_passes(name):
    findings = augscope.audit(SOUND[name], set_for(name), runs=QUICK)
    assert not findings.faults, findings


@pytest.mark.parametrize("name", FAULTY)
def test_a_planted_fault_is_found(name):
    function, kind = FAULTY[name]
    findings = augscope.audit(function, set_for(name), runs=500 if "rare" in name or "two_corners" in name else QUICK)
    assert kind in [finding.kind for finding in findings.faults], findings
