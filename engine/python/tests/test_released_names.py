"""The public names of release 0.1.0. More may come; none may go or change."""

from pathlib import Path

import pytest
from public_names import REQUIRED, public_names

RELEASED = set((Path(__file__).parent / "samples/public_names.txt").read_text().splitlines())


@pytest.fixture(scope="module")
def current() -> set[str]:
    return public_names()


def test_every_released_name_and_parameter_remains(current: set[str]) -> None:
    # A parameter that was required may gain a default.
    promised = {line for line in RELEASED if not line.endswith(REQUIRED)}
    assert promised
    assert sorted(promised - current) == []


def test_no_released_function_requires_a_new_parameter(current: set[str]) -> None:
    newly_required = [line for line in current - RELEASED if line.endswith(REQUIRED)]
    assert sorted(line for line in newly_required if line.partition("(")[0] in RELEASED) == []
