"""How a job becomes an operator."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from anonopt.engine.operator import Operator
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError
from anonopt.options.groups import OutputOptions
from anonopt.release.release import Release, speaks_of_epsilon
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs
from anonopt.tables.schema.declaring import restored, stored

if TYPE_CHECKING:
    import pandas as pd

    from anonopt.attacks.images import KnownMechanism

Own = TypeVar("Own", bound=OutputOptions)
#: For a step from 0 upwards, the options to change so that a release shows its members less. An
#: attacker's advantage should fall about as 1 / (1 + step).
Dial = Callable[[float], dict[str, Any]]


class Method(Generic[Own]):
    """Set `command` and `options`, and write `needs` and `build`; `apply` is optional."""

    #: The command's word, and job.toml's.
    command: ClassVar[str]
    options: type[Own]
    #: The values of a plan's `operator` that are this method's, if it describes its own plans.
    plans: ClassVar[tuple[str, ...]] = ()
    #: Other commands whose job files it takes as its own.
    also_reads: ClassVar[tuple[str, ...]] = ()
    #: Whether `solve` gives a Release. If not, the method sees to any attacks itself.
    releases: ClassVar[bool] = True

    def needs(self, options: Own) -> Needs:
        raise NotImplementedError

    def build(self, options: Own, data: Dataset) -> Operator:
        """Check the options against the table, and set the operator up."""
        raise NotImplementedError

    def apply(self, plan: Mapping[str, Any], options: Any, data: Dataset) -> Release:
        """Release new rows under a plan of an earlier run. `options` are those of `apply`."""
        raise InputError(f"The plans of {self.command} cannot be applied to new rows.")

    def solve(self, options: Own, data: Dataset, tuner: Tuner) -> Any:
        """The release. A method that makes no single search replaces this."""
        return self.signed(tuner.release(self.build(options, data)), data)

    def is_always_attacked(self, options: Own) -> bool:
        """Whether attacks are rehearsed without being asked for."""
        return False

    def beyond_attacks(self) -> str | None:
        """What a reader may be able to do with a release that the attackers could not."""
        return None

    def sends_rows_alone(self, options: Own) -> bool:
        """Whether a part of a release is like a release of that part, so that it can stand in."""
        return False

    def dials(self, options: Own) -> list[Dial]:
        """The ways to meet `max_membership`, of which the first changes nothing at step 0."""
        return [lambda step: {}]

    def mechanism(self, plan: Mapping[str, Any], people: pd.DataFrame) -> KnownMechanism | None:
        """What an attacker who has the plan can work out of these people's vectors."""
        return None

    def signed(self, release: Release, data: Dataset) -> Release:
        """The release, with what `apply` must know of its plan: whose it is, and what it needs."""
        plan = {**release.plan, "schema": stored(data.schema)}
        if release.unpaid and speaks_of_epsilon(release, data):
            plan["unpaid"] = release.unpaid
        if not self.plans:
            needs = {"roles": data.roles, "spends_epsilon": data.under_epsilon}
            plan |= {"operator": self.command, "needs": needs}
        return replace(release, plan=plan)

    def needs_to_apply(self, plan: Mapping[str, Any], options: Any) -> Needs:
        try:
            roles = {role: tuple(map(str, own)) for role, own in plan["needs"]["roles"].items()}
            noisy = plan["needs"]["spends_epsilon"] is not False
        except (AttributeError, KeyError, TypeError):
            raise InputError("The plan is damaged: it does not say what it needs.") from None
        schema = restored(plan.get("schema", {}))
        return Needs(roles, may_share=[roles], as_named=True, spends_epsilon=noisy, schema=schema)

    def arguments(self, options: Own) -> list[str] | None:
        """What to type after the command, in the run folder, to run it again."""
        return ["job.toml"]
