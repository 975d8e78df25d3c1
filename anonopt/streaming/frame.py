"""How a streamed table passes through a run: as a frame of merged rows."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from anonopt.streaming.stream import Stream


class MergedTable(pd.DataFrame):
    """What a job reads in place of a table that is streamed. Frames made from it are plain ones."""

    _metadata = ["_stream"]  # noqa: RUF012
    _stream: Stream

    @classmethod
    def of(cls, stream: Stream) -> MergedTable:
        table = cls(stream.frame())
        table._stream = stream
        return table


def stream_of(frame: pd.DataFrame) -> Stream | None:
    return frame._stream if isinstance(frame, MergedTable) else None


def discarded_on_failure(frame: pd.DataFrame) -> AbstractContextManager[None]:
    """Remove a streamed table's files at once; a traceback that is kept would keep them too."""
    stream = stream_of(frame)
    return stream.spill.closed_on_failure() if stream else nullcontext()
