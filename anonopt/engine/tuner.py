"""A run's searches: their options, where they are saved, who watches them, and what stops them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any

from anonopt.engine.operator import Operator, Plan
from anonopt.engine.optimize import optimize
from anonopt.engine.outcome import Outcome, Progress, Watch
from anonopt.engine.saved import SavedSearches
from anonopt.options.groups import SearchOptions
from anonopt.parallel.cluster import connect
from anonopt.parallel.thread_limits import quiet_classifiers
from anonopt.release.release import Release

#: Given the objective's name, it shows the search's progress for as long as its block lasts.
Display = Callable[[str], AbstractContextManager[Watch | None]]


def unseen(objective: str) -> AbstractContextManager[None]:
    return nullcontext()


@dataclass(frozen=True)
class Tuner:
    """
    stop:            once set, the search ends with the best plan so far. Ctrl-C sets it
    before_release:  called between the search and the drawing of any privacy noise
    record:          what result.json says of the search, once there has been one
    """

    options: SearchOptions = field(default_factory=SearchOptions)
    saved: SavedSearches | None = None
    display: Display = unseen
    stop: Event = field(default_factory=Event)
    before_release: Callable[[], None] | None = None
    record: dict[str, Any] = field(default_factory=dict)

    def release(self, operator: Operator) -> Release:
        """Search the operator's space, and carry out the best plan."""
        return self.plan_and_release(operator)[1]

    def plan_and_release(self, operator: Operator) -> tuple[Plan, Release]:
        with self.display(operator.objective_name) as watch:
            outcome = self.optimize(operator, watch=watch)
            self.note(operator, outcome)
            if (forecast := operator.forecast(outcome.plan)) is not None:
                self.record["forecast"] = forecast
                if watch:
                    watch(Progress(outcome.evaluations, outcome.seconds, None, note=forecast))
            if self.before_release:
                self.before_release()
            with quiet_classifiers():
                return outcome.plan, operator.release(outcome.plan)

    def optimize(self, operator: Operator, **changed: Any) -> Outcome:
        """One search. `changed` are keywords of `optimize`, such as a share of the budget."""
        usual = {name: getattr(self.options, name) for name in SearchOptions.model_fields}
        return optimize(operator, **usual | changed, checkpoint=self.saved, stop=self.stop)

    @contextmanager
    def connected(self) -> Iterator[Tuner]:
        """With a live client for the scheduler, so that several searches share one cluster."""
        if self.options.scheduler is None:
            yield self
            return
        with connect(self.options.scheduler, self.options.jobs) as client:
            yield replace(self, options=self.options.model_copy(update={"scheduler": client}))

    def note(self, operator: Operator, outcome: Outcome) -> None:
        self.record.update(
            method=self.options.search,
            evaluations=outcome.evaluations,
            seconds=round(outcome.seconds, 3),
            proven_optimal=outcome.proven_optimal,
            seed=self.options.seed,
            interrupted=outcome.interrupted,
            history=[
                {"evaluations": point.evaluations, "seconds": point.seconds, "best": point.best}
                for point in outcome.history
            ],
            objective=operator.objective_name,
        )
