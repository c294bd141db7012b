"""Every name, argument, config key and flag of the first release is still there, and means the same."""

import json
import pkgutil

import pytest

import record
from helpers import ROOT
from lightrec.training.config.arguments import presets

RELEASED = json.loads((ROOT / "tests/releases/1/surface.json").read_text())


def broken_call(released, present):
    """How a call that fitted the released parameters may no longer fit the present ones, if it may."""
    positional = [[each for each in side if each[1].startswith("POSITIONAL")] for side in (released, present)]
    if positional[1][: len(positional[0])] != positional[0]:
        return f"The positional parameters {positional[0]} are now {positional[1]}."
    if lost := [each for each in released if each not in present]:
        return f"{lost} are gone or changed."
    needed = [each for each in present if each not in released and each[2] is None and not each[1].startswith("VAR")]
    return f"{needed} are new, and have no default." if needed else None


@pytest.mark.parametrize(
    ("present", "is_broken"),
    [
        (lambda a, b=1, new=0, *, c=2, newer=0: 0, False),
        (lambda a, new=0, b=1, *, c=2: 0, True),
        (lambda a, b=5, *, c=2: 0, True),
        (lambda a, b=1: 0, True),
        (lambda a, b=1, *, c=2, new: 0, True),
    ],
)
def test_a_changed_signature_is_noticed(present, is_broken):
    assert bool(broken_call(record.parameters(lambda a, b=1, *, c=2: 0), record.parameters(present))) == is_broken


def test_names_and_signatures():
    faults = {}
    for key, released in RELEASED.items():
        if key.startswith("names/"):
            found = pkgutil.resolve_name(key.removeprefix("names/"))
            if released is not None and (fault := broken_call(released, record.parameters(found))):
                faults[key] = fault
    assert not faults


def test_flags_config_keys_presets_and_entry_points():
    present = record.surface()
    for command, flags in RELEASED["flags"].items():
        assert set(flags) <= set(present["flags"][command])
    for key, value in RELEASED["config"].items():
        found = present["config"][key]
        assert value.items() <= found.items() if isinstance(value, dict) else value == found
    assert set(RELEASED["presets"]) <= set(presets()) and set(RELEASED["plugins"]) <= set(present["plugins"])
