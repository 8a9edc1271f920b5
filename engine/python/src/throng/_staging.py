"""Writes files that belong together, so that a failure leaves the old ones as they were."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staging(path: Path, suffixes: Sequence[str]) -> Iterator[Path]:
    """Gives a temporary stand-in for `path`, beside which to write a file with each suffix.

    If the block succeeds, the folder of `path` is made and the files move there, in that order.
    """
    targets = [path.with_suffix(suffix) for suffix in suffixes]
    for target in targets:
        if target.is_dir():
            raise IsADirectoryError(f"cannot write `{target}`: it is a folder")
    # A file can only be moved within its file system.
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not nearest.is_dir():
        raise NotADirectoryError(f"cannot write `{path}`: `{nearest}` is not a folder")
    with tempfile.TemporaryDirectory(prefix=".export-", dir=nearest) as temporary:
        yield Path(temporary, path.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        for target in targets:
            os.replace(Path(temporary, target.name), target)
