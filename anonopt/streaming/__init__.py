"""Generalize a table that is too large for memory.

The input is read once, into parts on disk (`spool`). Equal rows are merged (`merging`), and the
operators search on those. The parts are then recoded, sorted by DuckDB (`sorting`), written
(`writing`) and read back (`verifying`).
"""
