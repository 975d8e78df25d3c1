"""Turn the privacy options, as typed in a flag, a job file or a keyword, into models."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from anonopt.errors import InputError
from anonopt.privacy.models import (
    AlphaAnonymity,
    BetaLikeness,
    Closeness,
    DeltaDisclosure,
    DistinctDiversity,
    EntropyDiversity,
    RecursiveDiversity,
    SensitiveModel,
)

#: One setting or several: `3`, `"entropy:4"`, `["disease=recursive:3,4", "pay=2"]`.
Settings = float | str | Sequence[float | str] | None
# Makes a model of (column, kind, figures), or raises ValueError with the rule that was broken.
_Maker = Callable[[str, str, str], SensitiveModel]


def parse_models(
    sensitive: str | Sequence[str],
    *,
    l_diversity: Settings = None,
    t_closeness: Settings = None,
    beta_likeness: Settings = None,
    delta_disclosure: Settings = None,
    alpha: Settings = None,
) -> tuple[SensitiveModel, ...]:
    """The models asked for. A setting is `[COLUMN=][KIND:]FIGURES`.

    Without `COLUMN=` it applies to every sensitive column. Models name columns as `sensitive` does.
    """
    columns = (sensitive,) if isinstance(sensitive, str) else tuple(sensitive)
    options: list[tuple[str, Settings, _Maker]] = [
        ("l-diversity", l_diversity, _diversity),
        ("t-closeness", t_closeness, _closeness),
        ("beta-likeness", beta_likeness, _likeness),
        ("delta-disclosure", delta_disclosure, _disclosure),
        ("alpha", alpha, _alpha),
    ]
    models: list[SensitiveModel] = []
    for option, settings, make in options:
        for setting in _each(settings):
            try:
                models += _models(setting, columns, make)
            except ValueError as rule:
                raise InputError(f"{option} is {setting!r}, but {rule}.") from None
    return tuple(dict.fromkeys(models))


def _each(settings: Any) -> Iterator[str]:
    if isinstance(settings, Iterable) and not isinstance(settings, str | dict):
        yield from map(str, settings)
    elif settings is not None:
        yield str(settings)


def _models(setting: str, sensitive: tuple[str, ...], make: _Maker) -> list[SensitiveModel]:
    if not sensitive:
        raise ValueError("no column is named as sensitive: name one with --sensitive")
    column, prefixed, rest = setting.rpartition("=")
    kind, _, figures = rest.rpartition(":")
    columns = (_column(column.strip(), sensitive),) if prefixed else sensitive
    return [make(name, kind.strip().lower(), figures) for name in columns]


def _column(name: str, sensitive: tuple[str, ...]) -> str:
    if name in sensitive:
        return name
    matches = [column for column in sensitive if column.casefold() == name.casefold()]
    if len(matches) != 1:
        listed = ", ".join(map(repr, sensitive))
        raise ValueError(f"{name!r} is not one of the sensitive columns ({listed})")
    return matches[0]


def _number(text: str, name: str, rule: str, allowed: Callable[[float], bool]) -> float:
    try:
        number = float(text)
    except ValueError:
        hint = " (decimals take a point, and each setting is given apart)" if "," in text else ""
        raise ValueError(f"{name} must be {rule}{hint}") from None
    if not (math.isfinite(number) and allowed(number)):
        raise ValueError(f"{name} must be {rule}")
    return number


def _positive(text: str, name: str) -> float:
    return _number(text, name, "a number above 0", lambda number: number > 0)


def _whole_l(text: str) -> int:
    return int(_number(text, "l", "a whole number, 1 or more", lambda l: l >= 1 and l.is_integer()))


def _diversity(column: str, kind: str, figures: str) -> SensitiveModel:
    if kind in ("", "distinct"):
        return DistinctDiversity(column, _whole_l(figures))
    if kind == "entropy":
        return EntropyDiversity(column, _number(figures, "l", "1 or more", lambda l: l >= 1))
    if kind != "recursive":
        raise ValueError("the kinds are distinct:L, entropy:L and recursive:C,L")
    if figures.count(",") != 1:
        raise ValueError("recursive takes c and l, as in recursive:3,4")
    c, l = figures.split(",")
    return RecursiveDiversity(column, _positive(c, "c"), _whole_l(l))


def _closeness(column: str, kind: str, figures: str) -> SensitiveModel:
    distance: Any = kind or "equal"
    if distance not in ("equal", "ordered", "hierarchical"):
        raise ValueError("the distances are equal, ordered and hierarchical")
    t = _number(figures, "t", "a number from 0 to 1", lambda t: 0 <= t <= 1)
    return Closeness(column, t, distance)


def _likeness(column: str, kind: str, figures: str) -> SensitiveModel:
    if kind not in ("", "basic", "enhanced"):
        raise ValueError("the kinds are basic and enhanced")
    return BetaLikeness(column, _positive(figures, "beta"), enhanced=kind == "enhanced")


def _disclosure(column: str, kind: str, figures: str) -> SensitiveModel:
    if kind:
        raise ValueError("it takes a number alone")
    return DeltaDisclosure(column, _positive(figures, "delta"))


def _alpha(column: str, kind: str, figures: str) -> SensitiveModel:
    if kind:
        raise ValueError("it takes a share alone")
    share = _number(figures, "alpha", "above 0 and at most 1", lambda alpha: 0 < alpha <= 1)
    return AlphaAnonymity(column, share)
