"""`anonopt audit`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from anonopt.cli.commands.anonymize import GENERALIZATION, ROLES
from anonopt.cli.options import TABLE, Flags, flag, switch, with_flags
from anonopt.errors import RequirementError
from anonopt.report.text import printable

_SHARED = (
    "l_diversity",
    "t_closeness",
    "beta_likeness",
    "delta_disclosure",
    "alpha",
    "max_average_risk",
)
AUDIT: Flags = {
    **{name: ROLES[name] for name in ("qi", "sensitive", "person")},
    "k": flag(int, "K", "Require classes of at least this size.", "-k", "--k"),
    **{name: GENERALIZATION[name] for name in _SHARED},
    "max_suppression": flag(float, "SHARE", "A limit on rows with * in every quasi-identifier."),
    "hierarchies": flag(Path, "DIR", "Sensitive columns' hierarchies, for hierarchical distance."),
    "as_json": switch("--json", "Print one JSON object."),
}


def register(app: typer.Typer) -> None:
    @app.command()
    @with_flags(AUDIT, TABLE)
    def audit(
        table: Annotated[Path, typer.Argument(metavar="TABLE", help="Any table, whoever made it.")],
        **options: Any,
    ) -> None:
        """Measure a table's k, l, t and risk. Exit 1 if a stated requirement fails."""
        from anonopt.commands.audit import examine

        as_json = options.pop("as_json", False)
        result = examine(table, options)
        print(json.dumps(result.to_json(), indent=2, allow_nan=False) if as_json else result)
        for warning in result.warnings:
            print("Warning:", printable(warning), file=sys.stderr)
        if result.passed is False:
            raise typer.Exit(RequirementError.exit_status)
