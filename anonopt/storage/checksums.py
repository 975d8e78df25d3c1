"""SHA-256 of files and of text."""

from __future__ import annotations

import hashlib
from pathlib import Path


def file_checksum(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def text_checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
