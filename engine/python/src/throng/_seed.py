"""The seed of an environment whose caller gave none. Gymnasium expects a new one each time."""

import codecs
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

from throng._command import PathLike

# The game refuses a longer scene file.
MAX_FILE_BYTES = 16 << 20

TOKEN = re.compile(
    r"""
      //[^\r\n]*                        # a comment to the end of the line
    | /\*                               # the start of a block comment
    | b?r(?P<hashes>\#*)".*?"(?P=hashes)  # a raw string
    | "(?:\\.|[^"\\])*"                 # a string
    | '(?:\\.|[^'\\])*'                 # a character
    | \w+
    | \S
    """,
    re.VERBOSE | re.DOTALL,
)
COMMENT_EDGE = re.compile(r"/\*|\*/")


def default_seed(scene: PathLike | None) -> int | None:
    """A random seed, or `None` if `scene` is a file that gives its own.

    The file is read here and not by the game, so that this holds for games of every release.
    """
    if scene is not None and _has_own_seed(Path(scene)):
        return None
    return secrets.randbits(63)


def _has_own_seed(path: Path) -> bool:
    try:
        if path.is_file():
            return _gives_seed(_read(path))
    except OSError:
        pass
    # A file that only the game can read, as in a container, may have a seed.
    is_scene_name = not path.suffix and len(path.parts) <= 1
    return not is_scene_name


def _read(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES)
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8", errors="replace")


def _gives_seed(text: str) -> bool:
    """Whether the outermost struct has a `seed` that is not `None`."""
    depth = 0
    last_two = ("", "")
    for token in _tokens(text):
        if depth == 1 and last_two == ("seed", ":"):
            return token != "None"
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1
        last_two = (last_two[1], token)
    return False


def _tokens(text: str) -> Iterator[str]:
    """The words, strings and punctuation of RON text, without its comments."""
    position = 0
    while found := TOKEN.search(text, position):
        token = found.group()
        position = found.end()
        if token == "/*":
            position = _end_of_comment(text, position)
        elif not token.startswith("//"):
            yield token


def _end_of_comment(text: str, start: int) -> int:
    """Block comments can be nested."""
    depth = 1
    for edge in COMMENT_EDGE.finditer(text, start):
        depth += 1 if edge.group() == "/*" else -1
        if depth == 0:
            return edge.end()
    return len(text)
