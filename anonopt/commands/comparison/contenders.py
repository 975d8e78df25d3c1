"""The methods that enter a comparison, each with a ladder of settings, and the job of each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from anonopt.commands import registry
from anonopt.commands.comparison.options import CompareOptions
from anonopt.errors import InputError
from anonopt.operators.generalization.options import GeneralizationOptions
from anonopt.operators.plugins.method import PlugIn
from anonopt.options.base import option_name
from anonopt.options.groups import ReadingOptions
from anonopt.runs.job import Job
from anonopt.tables.dataset import Dataset

Settings = dict[str, Any]

# From the most private rung to the least. The last is what holds unless the user says otherwise.
KS = (200, 100, 50, 30, 20, 15, 10, 7, 5)
EPSILONS = (0.1, 0.2, 0.3, 0.5, 1.0, 2.0, 3.0, 5.0, 10.0)
LEAKS = (0.05, 0.1, 0.2)
#: The plans that a method's own search scores in its first trials. Each step of effort has more.
EVALUATIONS = {"levels": 200, "cuts": 300, "synthesize": 1, "project": 60}
USUAL_EVALUATIONS, EFFORT_STEP = 40, 4
_PASSED_ON = (
    *ReadingOptions.model_fields,
    "date_format",
    "hierarchies",
    "delta",
    "search",
    "preset",
    "seed",
    "jobs",
    "purpose",
    "recipient",
    "author",
)


@dataclass(frozen=True)
class Contender:
    name: str
    command: str
    rungs: tuple[Settings, ...]

    def settings(self, rung: int, effort: int) -> Settings:
        plans = EVALUATIONS.get(self.name, USUAL_EVALUATIONS) * EFFORT_STEP**effort
        return {"evaluations": plans, **self.rungs[rung]}


def contenders(options: CompareOptions) -> tuple[list[Contender], dict[str, str]]:
    """Those that fit the job, and for each of the others why it does not."""
    known, asked = dict(_methods()), [name.lower() for name in options.methods]
    for name in (*asked, *(key.partition(".")[0] for key in options.set)):
        if name not in (*known, *known.values()):
            raise InputError(f"There is no method {name!r} to compare. Use {', '.join(known)}.")
    fitting, unfit = [], {}
    for name, command in known.items():
        if asked and name not in asked and command not in asked:
            continue
        try:
            rungs = _rungs(name, command, options)
            job_of(command, rungs[0], options)
            fitting.append(Contender(name, command, rungs))
        except InputError as error:
            unfit[name] = str(error)
    return fitting, unfit


def as_spelt(options: CompareOptions, data: Dataset) -> CompareOptions:
    """With every column named as the table spells it, so that no column gets two roles."""
    several = {role: data.roles[role] for role in ("qi", "sensitive", "keep")}
    single = {role: data.column(role) for role in ("target", "person")}
    return options.model_copy(update=several | single | {"keep_rest": False})


def job_of(command: str, settings: Mapping[str, Any], options: CompareOptions) -> Job:
    """The comparison's columns go to the roles that the method has, and the others are kept."""
    fields = registry.options_of(command).model_fields
    roles: dict[str, Any] = {"qi": options.qi, "sensitive": options.sensitive}
    roles["target"] = options.target
    if "private" in fields:
        secrets = tuple(name for name in options.sensitive if name != options.target)
        roles |= {"private": secrets or options.qi, "agent": options.person}
    elif options.person and "person" not in fields:
        raise InputError("It protects rows, not people, so it cannot take --person.")
    roles = {
        role: own for role, own in (roles | {"person": options.person}).items() if role in fields
    }
    taken = {name for own in roles.values() for name in (own if isinstance(own, tuple) else [own])}
    columns = (*options.qi, *options.sensitive, *options.keep, *filter(None, [options.target]))
    keep = [name for name in dict.fromkeys(columns) if name not in taken]
    passed_on = {name: getattr(options, name) for name in _PASSED_ON} | _class_limits(options)
    if "epsilon" not in settings:
        del passed_on["delta"]
    shared = {name: value for name, value in passed_on.items() if name in fields}
    given = shared | roles | {"keep": keep} | dict(settings)
    return registry.make_job(command, given)


def _methods() -> Iterator[tuple[str, str]]:
    """Each name, with its command. Every recoding is a method of its own."""
    for recoding in get_args(GeneralizationOptions.model_fields["recoding"].annotation):
        yield recoding, "anonymize"
    for command in ("synthesize", "project", *registry.plug_ins()):
        yield command, command


def _rungs(name: str, command: str, options: CompareOptions) -> tuple[Settings, ...]:
    method = registry.method(command)
    fields = method.options.model_fields
    fixed: Settings = {}
    ladder: Mapping[str, Any] = {}
    if command == "project":
        # The yardstick judges its usefulness, so a floor on the cosine would only rule plans out.
        ladder, fixed = {"max_leak": LEAKS}, {"min_cosine": 0.0}
    elif "epsilon" in fields:
        most = options.epsilon or EPSILONS[-1]
        ladder = {"epsilon": (*(own for own in EPSILONS if own < most), most)}
    elif "k" in fields:
        least = options.k or KS[-1]
        ladder = {"k": (*(own for own in (*KS, 3) if own > least), least)}
    elif isinstance(method, PlugIn):
        ladder = method.ladder
    if command == "anonymize":
        fixed = {"recoding": name}
    _check_stated_guarantee(ladder, fields, options)
    for key, value in options.set.items():
        owner, _, option = key.partition(".")
        if owner in (name, command):
            if (option := option_name(option)) in ladder:
                raise InputError(f"{option} is what the comparison varies, so it cannot be set.")
            fixed[option] = value
    steps = zip(*ladder.values(), strict=True) if ladder else [()]
    return tuple(fixed | dict(zip(ladder, step, strict=True)) for step in steps)


def _check_stated_guarantee(
    ladder: Mapping[str, Any], fields: Mapping[str, Any], options: CompareOptions
) -> None:
    """Whoever asks for a k or an ε must not be handed a release that has neither."""
    limits, asked = _class_limits(options), {}
    if options.k or limits:
        asked[" and ".join(["k", *limits])] = "k" in ladder and limits.keys() <= fields.keys()
    if options.epsilon:
        asked["ε"] = "epsilon" in ladder
    if asked and not any(asked.values()):
        raise InputError(f"It cannot promise what was asked for: {', or '.join(asked)}.")


def _class_limits(options: CompareOptions) -> dict[str, Any]:
    limits = options.models() | {"max_average_risk": options.max_average_risk}
    return {name: value for name, value in limits.items() if value is not None}
