"""The method that a plug-in extends."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from anonopt.engine.method import Method, Own
from anonopt.engine.operator import Operator, Plan
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError
from anonopt.operators.plugins.figures import with_figures
from anonopt.operators.plugins.judge import SAMPLE_ROWS, Judge
from anonopt.operators.plugins.operator import TableOperator
from anonopt.operators.plugins.options import TaskOptions
from anonopt.operators.plugins.recipe import by_recipe
from anonopt.parallel.thread_limits import quiet_classifiers
from anonopt.privacy.separation import check_public
from anonopt.release.attack_limit import UNLEARNT_RECODINGS
from anonopt.release.release import Release, speaks_of_epsilon
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs
from anonopt.utility.yardstick import Yardstick

UNPAID = "The settings were tuned on private rows"
_GUESSED = "How to read the table was guessed from its private rows (spends_epsilon was not set)"


class PlugIn(Method[Own]):
    """Set `command` and `options`, and write `build`; `apply` is optional.

    Options that extend `TaskOptions` bring the stock objectives and the yardstick's figures. Any
    others also take a `needs` of your own.
    """

    #: Whether the release draws the noise of differential privacy.
    spends_epsilon: ClassVar[bool] = False
    #: What `compare` varies, if the options have neither `epsilon` nor `k`: for each option, its
    #: values from the most private to the least.
    ladder: ClassVar[Mapping[str, Sequence[Any]]] = {}

    def needs(self, options: Own) -> Needs:
        if not isinstance(options, TaskOptions):
            raise NotImplementedError("options that do not extend TaskOptions take their own needs")
        roles = {"qi": options.qi, "target": options.target, "keep": options.keep}
        return Needs(
            roles,
            rest="keep" if options.keep_rest else None,
            may_share=[{"target", "keep"}],
            tables={} if options.public is None else {"public": (options.public, [*roles])},
            spends_epsilon=self.spends_epsilon,
        )

    def is_always_attacked(self, options: Own) -> bool:
        return True

    def beyond_attacks(self) -> str | None:
        return UNLEARNT_RECODINGS

    def solve(self, options: Own, data: Dataset, tuner: Tuner) -> Release:
        task = options if isinstance(options, TaskOptions) else None
        tuning = _public(data) if task and task.public is not None else data
        operator = self.build(options, tuning)
        carry_out: Callable[[pd.DataFrame], Release]
        if isinstance(operator, TableOperator):
            if task is None:
                raise InputError(f"The options of {self.command} must extend TaskOptions.")
            release = _tuned_by_stock(operator, task, tuning, data, tuner)
            # A copy, so that another run changes nothing that the release still refers to.
            carry_out = partial(copy(operator).publish, operator.genes)
        else:
            if task and (task.objective or task.public is not None):
                raise InputError(
                    "This operator scores its own plans, so it takes neither objective nor public. "
                    "Those are for a TableOperator."
                )
            plan, release = tuner.plan_and_release(operator)
            carry_out = partial(self._rebuilt, options, data, plan)
            if task and task.target and release.table is not None:
                with quiet_classifiers():
                    release = with_figures(release, _yardstick(data, task, release.table), None)
        if not speaks_of_epsilon(release, data):  # Privacy noise is drawn only once.
            release = replace(release, recipe=partial(by_recipe, carry_out, data.rows))
        if tuning is data and _depends_on_its_rows(operator):
            release = replace(release, unpaid=UNPAID)
        elif not data.under_epsilon and not release.unpaid:
            release = replace(release, unpaid=_GUESSED)
        return self.signed(release, data)

    def _rebuilt(self, options: Own, data: Dataset, plan: Plan, rows: pd.DataFrame) -> Release:
        return self.build(options, replace(data, frame=rows)).release(plan)


def _depends_on_its_rows(operator: Operator) -> bool:
    """Whatever a TableOperator says, the stock objectives choose among its plans by the rows."""
    has_choice = bool((operator.space.low < operator.space.high).any())
    return operator.tunes_on_private or (isinstance(operator, TableOperator) and has_choice)


def _public(data: Dataset) -> Dataset:
    public = data.tables["public"]
    shared = [name for name in data.frame if name in public]
    check_public(public, data.frame, shared, None, "Use a public table of other people.")
    return replace(data, frame=public, tables={})


def _tuned_by_stock(
    operator: TableOperator, options: TaskOptions, tuning: Dataset, data: Dataset, tuner: Tuner
) -> Release:
    rng, space = np.random.default_rng(options.seed), operator.space
    published = operator.simulate(space.decode(space.low), tuning.frame[:SAMPLE_ROWS], rng)
    yardstick = _yardstick(tuning, options, published)
    operator.prepare(Judge(tuning.frame, yardstick, options), data.frame)
    if tuning is not data:  # Now, since a refusal must not wait until the noise is drawn.
        yardstick = _yardstick(data, options, published)
    release, rehearsal = replace(tuner.release(operator), artificial=operator.artificial), None
    if operator.artificial and yardstick.prediction:
        rows = data.frame.iloc[yardstick.prediction.tuning].reset_index(drop=True)
        rehearsal = operator.simulate(operator.genes, rows, rng)
    with quiet_classifiers():
        return with_figures(release, yardstick, rehearsal)


def _yardstick(data: Dataset, options: TaskOptions, published: Collection[str]) -> Yardstick:
    """Over the columns that have a role, and those that are published without one."""
    target, published = data.column("target"), [str(name) for name in published]
    if target is not None and target not in published:
        raise InputError(
            f"The operator does not publish the target {target!r}, so none can learn it."
        )
    measured = {*data.columns("qi", "target", "keep"), *published}
    frame: pd.DataFrame = data.frame[[name for name in data.frame if name in measured]]
    if frame.empty or list(frame) == [target]:
        raise InputError(
            "There is nothing to measure. Name columns of the table with --qi or --keep."
        )
    return Yardstick(
        frame,
        target,
        classifier=options.classifier,
        seed=options.seed,
        schema=data.schema,
    )
