"""Points the package at the binary under test."""

import os

import pytest

pytest.register_assert_rewrite("support")

import support

os.environ["THRONG_BINARY"] = str(support.THRONG)
os.environ.setdefault("OMP_NUM_THREADS", "1")
