"""A refused export changes no file."""

from pathlib import Path

import pytest
from throng._staging import staging

SUFFIXES = (".manifest.ron", ".onnx")


def write_all(staged: Path) -> None:
    for suffix in SUFFIXES:
        staged.with_suffix(suffix).write_text("new")


def test_the_files_move_into_a_new_folder(tmp_path: Path) -> None:
    path = tmp_path / "models" / "walker.onnx"
    with staging(path, SUFFIXES) as staged:
        write_all(staged)
    assert [item.name for item in tmp_path.iterdir()] == ["models"]
    assert [path.with_suffix(suffix).read_text() for suffix in SUFFIXES] == ["new", "new"]


def test_a_failure_leaves_no_folder(tmp_path: Path) -> None:
    path = tmp_path / "models" / "walker.onnx"
    with pytest.raises(ValueError, match="refused"), staging(path, SUFFIXES) as staged:
        write_all(staged)
        raise ValueError("refused")
    assert list(tmp_path.iterdir()) == []


def test_a_folder_in_the_place_of_the_model_spares_the_manifest(tmp_path: Path) -> None:
    path = tmp_path / "walker.onnx"
    path.mkdir()
    manifest = tmp_path / "walker.manifest.ron"
    manifest.write_text("old")
    with pytest.raises(IsADirectoryError, match="walker.onnx"), staging(path, SUFFIXES) as staged:
        write_all(staged)
    assert manifest.read_text() == "old"
