"""The options of `anonopt project`."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from anonopt.options.base import option
from anonopt.options.groups import DateOptions, RunOptions
from anonopt.options.kinds import AnyCase, Name, Names, Share, TableSource

#: `prefix` needs an orthonormal basis of the whole space.
PREFIX_FAMILIES = ("shaped", "brp", "pca")
_SIZE: dict[str, Any] = {"rare": True, "ge": 1e-6, "le": 1e6}


def _settings(given: Any) -> dict[str, bool | float]:
    from anonopt.operators.projection.design import read_settings

    return read_settings(given)


class ProjectOptions(RunOptions, DateOptions):
    """Turn records into vectors that train a classifier and tell little of private columns."""

    private: Names = option(..., "The columns that attackers must not be able to read.", "a,b")
    target: Name = option(
        ..., "The column that a model should still predict. It is published.", "y"
    )
    agent: Name | None = option(None, "Whose record a row is. It is not published.", "COL")
    max_leak: Share | None = option(
        None, "The most that any attacker may explain. Default: 0.1.", "R2"
    )
    min_cosine: Share | None = option(None, "A floor on the cosine utility. Default: none.", "U")
    floor_column: Name | None = option(
        None, "Each agent's own floor; a blank means --min-cosine.", "COL", rare=True
    )
    floor_mode: Annotated[Literal["mean", "gate", "prefix"], AnyCase] = option(
        "mean", "How a floor is made to hold.", rare=True
    )
    objective: str | dict[str, float] = option(
        "accuracy:10,cosine:1", "accuracy, cosine, paper or a mix.", "NAME"
    )
    classifier: Any = option(
        "logistic", "logistic (linear), boosting, naive-bayes or neural-net.", "NAME", rare=True
    )
    family: Annotated[Literal["nrp", "brp", "pca", "asup", "drop", "shaped"] | None, AnyCase] = (
        option(None, "The kind of matrix. Default: the best.", rare=True)
    )
    m: int | None = option(None, "Fix the number of coordinates.", "M", short="-m", rare=True, ge=1)
    sigma: float | None = option(None, "Fix the deviation of the noise.", "S", **_SIZE | {"ge": 0})
    norm_bound: float | None = option(None, "Fix the matrix's Frobenius norm.", "B", **_SIZE)
    clip: float | None = option(None, "Fix the length to which vectors are clipped.", "C", **_SIZE)
    cell: float | None = option(
        None, "Keep the norm within the paper's bound for cells of this side.", "L", rare=True, ge=0
    )
    fix: Annotated[dict[str, bool | float], BeforeValidator(_settings)] = option(
        {}, "Fix other genes, as in mask=1,penalty=100.", "GENE=V,...", rare=True
    )
    epsilon: float | None = option(
        None, "Differential privacy for each record; needs --delta and --public.", "E"
    )
    delta: float | None = option(None, "The delta of differential privacy.", "D")
    public: TableSource | None = option(
        None, "Records of other people, on which all is fitted and tuned.", "TABLE"
    )

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if not self.private:
            raise ValueError("Name at least one private column.")
        if self.floor_mode == "prefix":
            self._refuse_beside("the floor mode prefix", "m", "sigma", "norm_bound", "clip", "cell")
            if self.family not in (None, *PREFIX_FAMILIES):
                raise ValueError(f"The floor mode prefix needs {' or '.join(PREFIX_FAMILIES)}.")
        if (self.epsilon, self.delta) == (None, None) and self.public is None:
            return self
        if self.epsilon is None or self.delta is None or self.public is None:
            raise ValueError(
                "Differential privacy needs --epsilon, --delta and --public together: a matrix "
                "that is fitted on the protected records would void it. Leave all three out for "
                "an empirical guarantee."
            )
        from anonopt.privacy.gaussian import check_budget

        check_budget(self.epsilon, self.delta)
        self._refuse_beside("epsilon", "sigma", "floor_column")
        if self.family == "asup":
            raise ValueError("The family asup has noise of its own, and does not go with epsilon.")
        if self.floor_mode != "mean":
            raise ValueError(
                f"The floor mode {self.floor_mode} looks at each record to decide what is sent, "
                "so it cannot be differentially private. Use mean, or leave out --epsilon."
            )
        return self

    def _refuse_beside(self, cause: str, *names: str) -> None:
        for name in names:
            if getattr(self, name) is not None:
                raise ValueError(f"{name} cannot be set together with {cause}.")
