"""Look at a table, guess its columns' roles, and draft the job that would protect it."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from anonopt.commands.inspection.draft import job_draft
from anonopt.commands.inspection.findings import Column, Findings, account
from anonopt.commands.inspection.profiles import Profile, profile
from anonopt.commands.inspection.roles import guess_roles
from anonopt.commands.inspection.singling import revealing_combinations
from anonopt.commands.keywords import InspectKeywords
from anonopt.commands.options import InspectOptions
from anonopt.errors import AnonoptWarning, InputError
from anonopt.hierarchy import build_hierarchy, write_hierarchy
from anonopt.hierarchy.files import file_stem
from anonopt.options.base import listing_keywords
from anonopt.privacy.counts import class_ids, people_per_class, tally
from anonopt.privacy.risk import class_risk, risk, risks_by_rows_owned
from anonopt.report.text import printable
from anonopt.runs.job import Table
from anonopt.tables import find_columns, is_missing
from anonopt.tables.columns import namesakes
from anonopt.tables.reading import LoadedTable, load_frame, load_table, unclear_commas
from anonopt.tables.schema import Declarations, guess_schema, read_frame

_BUILDER_OF_KIND = {"date": "dates", "code": "prefix"}


@dataclass(frozen=True, repr=False)
class Inspection(Findings):
    """The findings. Print it to read them; `write` saves the job that they suggest."""

    _options: InspectOptions
    _loaded: LoadedTable
    _builders: Mapping[str, str]
    _profiles: Mapping[str, Profile]

    def __repr__(self) -> str:
        return "\n".join(map(printable, account(self)))

    def write(self, path: str | Path, *, hierarchies: str | Path | None = None) -> None:
        """Save a commented job file. With `hierarchies`, export them there for the job to use."""
        path = Path(path)
        if path.suffix.lower() != ".toml":
            raise InputError(f"A job file's name must end in .toml, and {path.name!r} does not.")
        if not self.named("qi"):
            raise InputError(
                "No column could serve as a quasi-identifier, so there is no job to write. "
                "Name some yourself: anonopt anonymize TABLE --qi a,b."
            )
        _refuse_existing([path])
        if hierarchies is not None:
            self.export_hierarchies(hierarchies)
        reading = self._reading(path.parent, hierarchies)
        made_up = not self._loaded.has_header and not self._options.columns
        diverse = _can_be_diverse(self._cells(self.named("sensitive")))
        text = job_draft(
            self,
            [*self._profiles.values()],
            reading,
            self._builders,
            self._options.k,
            made_up,
            diverse,
        )
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"{str(path)!r} cannot be written: {error.strerror}.") from None

    def export_hierarchies(self, folder: str | Path) -> None:
        """Save a built hierarchy for each quasi-identifier, as a file to edit or to give to ARX."""
        names = self.named("qi")
        paths = {name: Path(folder, f"{file_stem(name)}.csv") for name in names}
        _refuse_existing(list(paths.values()))
        trees = [
            build_hierarchy(
                name,
                cells,
                self._builders.get(name),
                schema=self._profiles[name].schema,
                k=self._options.k,
            )
            for name, cells in self._cells(names).items()
        ]
        try:
            Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{str(folder)!r} cannot be made: {error.strerror}.") from None
        for tree in trees:
            write_hierarchy(tree, paths[tree.column])

    def _cells(self, names: list[str]) -> pd.DataFrame:
        """These columns as the job will read them."""
        return read_frame(self._loaded.frame[names], {n: self._profiles[n].schema for n in names})

    def _reading(self, home: Path, hierarchies: str | Path | None) -> dict[str, Any]:
        options, loaded = self._options, self._loaded
        reading = {
            "table": options.table and _seen_from(home, options.table),
            "encoding": options.encoding,
            "separator": options.separator,
            "sheet": loaded.sheet,
            "decimal": options.decimal,
            "columns": list(loaded.frame) if options.columns or not loaded.has_header else None,
            "date_format": options.date_format,
            "hierarchies": hierarchies and _seen_from(home, Path(hierarchies)),
        }
        return {option: value for option, value in reading.items() if value}


def _can_be_diverse(sensitive: pd.DataFrame) -> bool:
    """Two values in every class are affordable, unless one value or the gaps fill the column."""
    for _, column in sensitive.items():
        known = column[~is_missing(column)].value_counts()
        if known.sum() - known.head(1).sum() < 0.2 * len(column):
            return False
    return not sensitive.empty


def _seen_from(home: Path, path: Path) -> str:
    try:
        return Path(os.path.relpath(path.parent.resolve() / path.name, home.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.resolve().as_posix()


def _refuse_existing(paths: list[Path]) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise InputError(f"{str(path)!r} exists, and may hold your edits. Remove or rename it.")


@listing_keywords(InspectKeywords)
def inspect(table: Table, **options: Unpack[InspectKeywords]) -> Inspection:
    """Describe a DataFrame or a file: its columns, its likely identifiers and today's risk."""
    found = examine(table, options)
    for warning in found.warnings:
        warnings.warn(warning, AnonoptWarning, stacklevel=2)
    return found


def examine(table: Table, given: Mapping[str, Any]) -> Inspection:
    path = table if isinstance(table, str | os.PathLike) else None
    options = InspectOptions.parse({**given, "table": path}, "inspect")
    loaded = _load(table, options)
    frame = loaded.frame
    faults = {name: unclear_commas(name, example) for name, example in loaded.unclear.items()}
    faults |= namesakes(frame)
    names = list(map(str, frame))
    known = Declarations(**options.declarations()).over(names, loaded.schema, {})
    schema = guess_schema(frame, known)
    profiles = [profile(name, frame[name], schema[name], faults.get(name)) for name in names]
    guesses = guess_roles(profiles, options.k)
    columns = tuple(
        Column(
            *(p.name, p.kind, p.missing, p.distinct, int((p.counts == 1).sum())),
            role=guesses[p.name].role,
            reason=guesses[p.name].reason,
            schema=p.schema.stated(),
        )
        for p in profiles
    )
    qi = [p for p in profiles if guesses[p.name].role == "qi"]
    person = next((name for name in guesses if guesses[name].role == "person"), None)
    anonymous = [p for p in profiles if not p.identifier and p.name != person]
    ids = read_frame(frame[[person]], schema)[person] if person else None
    return Inspection(
        rows=len(frame),
        columns=columns,
        combinations=tuple(revealing_combinations(anonymous, ids)),
        risk=_risk(frame, [p.name for p in qi], ids) if qi else {},
        warnings=tuple(_warnings(loaded, options, profiles)),
        _options=options,
        _loaded=loaded,
        _builders=_builders(frame, qi, options),
        _profiles={p.name: p for p in profiles},
    )


def _risk(frame: pd.DataFrame, qi: list[str], ids: pd.Series | None) -> dict[str, Any]:
    if ids is None:
        return risk(frame, qi)
    classes = class_ids(frame, qi)
    sizes = people_per_class(classes, ids)
    owned = risks_by_rows_owned(classes, ids, None, sizes)
    return class_risk(sizes, tally(classes)) | ({"by_rows_owned": owned} if owned else {})


def _builders(frame: pd.DataFrame, qi: list[Profile], options: InspectOptions) -> dict[str, str]:
    """Builders by type, and then those that were named, each tried so that the job will run."""
    builders = {p.name: _BUILDER_OF_KIND[p.kind] for p in qi if p.kind in _BUILDER_OF_KIND}
    names, schema = find_columns(options.builders, frame), {p.name: p.schema for p in qi}
    for name, spec in zip(names, options.builders.values(), strict=True):
        if name not in schema:
            raise InputError(
                f"builders names {name!r}, which was not guessed to be a quasi-identifier. "
                "Write the job without it, and add both there."
            )
        build_hierarchy(name, frame[name], spec, schema=schema[name])
        builders[name] = spec
    return builders


def _load(table: Table, options: InspectOptions) -> LoadedTable:
    if options.table is not None:
        return load_table(options.table, **options.layout())
    return load_frame(table, options.decimal)


def _warnings(loaded: LoadedTable, options: InspectOptions, profiles: list[Profile]) -> list[str]:
    found = list(loaded.notes)
    if not loaded.has_header and not options.columns:
        found.append(
            "The file seems to have no header, so its columns were numbered and none is known to "
            "be sensitive. Name them with --columns for better guesses."
        )
    if len(loaded.frame) < options.k:
        found.append(f"The table has {len(loaded.frame)} rows, too few for k = {options.k}.")
    for column in profiles:
        if column.fault and not column.identifier:
            found.append(f"{column.fault} Until then the column is left out.")
        found += column.notes
    return found
