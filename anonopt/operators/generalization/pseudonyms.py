"""Keyed pseudonyms, and the file that holds their key.

Jobs and problems carry only the file's path. The key is read when a release is made, so it reaches
no worker and no checkpoint, and a run that fails before then creates no key.
"""

from __future__ import annotations

import hmac
import os
import secrets
from pathlib import Path

import pandas as pd

from anonopt.errors import InputError
from anonopt.tables import encode
from anonopt.tables.values import names_nobody

KEY_LENGTHS = range(32, 4097)
_DIGITS = 24
# Cells are UTF-8, where this byte never occurs, so no cell's pseudonym is the key's check.
_CHECKED = b"\xff"


def pseudonymize(cells: pd.Series, key: bytes) -> pd.Series:
    """`p` and 96 bits of HMAC-SHA-256. The letter keeps a spreadsheet from reading a number."""
    codes, values = encode(cells)
    names = [
        value if gap else "p" + _digest(key, value.encode())
        for value, gap in zip(values, names_nobody(values), strict=True)
    ]
    return pd.Series(pd.array(names, dtype="str").take(codes), index=cells.index)


def key_check(key: bytes) -> str:
    """Tells two keys apart, and gives neither away."""
    return _digest(key, _CHECKED)[:8]


def read_key(path: Path) -> bytes:
    """The key in the file. If there is no file, one is made that only its owner can read."""
    _refuse_run_folders(path)
    try:
        if not os.path.lexists(path):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as new:
                new.write(secrets.token_hex(32) + "\n")
                new.flush()
                os.fsync(new.fileno())
        with path.open("rb") as file:
            content = file.read(KEY_LENGTHS.stop)
    except OSError as error:
        raise InputError(f"Cannot use the key file {path}: {error.strerror}.") from None
    key = content.strip()
    if len(key) not in KEY_LENGTHS or len(content) not in KEY_LENGTHS:
        raise InputError(
            f"{path} does not hold a key of {KEY_LENGTHS[0]} to {KEY_LENGTHS[-1]:,} bytes. "
            "Name a file that does not exist yet, and a random key is made for you."
        )
    return key


def check_key_file(path: Path) -> list[str]:
    """Refuse before the search what would fail after it, and return any warning."""
    if os.path.lexists(path):
        read_key(path)
        is_open = os.name == "posix" and path.stat().st_mode & 0o044
        return [f"Others may read the key file {path}. Run chmod 600 on it."] if is_open else []
    _refuse_run_folders(path)
    home = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not home.is_dir() or not os.access(home, os.W_OK):
        raise InputError(f"Cannot create the key file {path}: {home} is not a writable folder.")
    return []


def refuse_key_inside(path: Path | None, folder: Path) -> None:
    if path is not None and any(place.is_relative_to(folder.resolve()) for place in _places(path)):
        raise InputError(
            f"The key file {path} is inside the run folder {folder}. Whoever got that folder could "
            "undo the pseudonyms; keep the key somewhere else."
        )


def _refuse_run_folders(path: Path) -> None:
    for folder in _places(path)[0].parents:
        if all(os.path.lexists(folder / name) for name in ("job.toml", "result.json")):
            refuse_key_inside(path, folder)


def _places(path: Path) -> tuple[Path, Path]:
    """Where the key is, and where a link to it is."""
    return Path(os.path.realpath(path)), Path(os.path.realpath(path.parent), path.name)


def _digest(key: bytes, message: bytes) -> str:
    return hmac.digest(key, message, "sha256").hex()[:_DIGITS]
