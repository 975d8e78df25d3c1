"""From the winning genome to a release. The test rows are used here, once, and nowhere else."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from anonopt.attacks import reconstruction
from anonopt.attacks.attackers import NAMES, REPORTING, squared_errors
from anonopt.engine.operator import Plan
from anonopt.errors import RequirementError
from anonopt.operators.projection import claims, matrices
from anonopt.operators.projection.accuracy import model_score
from anonopt.operators.projection.floors import MOST_WITHHELD, Floors, Sent
from anonopt.operators.projection.leak import Leaks, check_target, margin, share, target_leak
from anonopt.operators.projection.operator import ProjectionSearch
from anonopt.operators.projection.plan import Evidence, ProjectionPlan
from anonopt.operators.projection.records import Records
from anonopt.operators.projection.sanitizing import sanitize
from anonopt.operators.projection.split import agent_codes
from anonopt.operators.projection.trial import LEAST_RELEASED, Batch
from anonopt.release.release import Figure, Release
from anonopt.search.space import Genomes
from anonopt.tables.columns import a_few
from anonopt.tables.vectors import Floats, Rows
from anonopt.utility.classifiers import model_name

_COMPARED_ROWS, _KNOWN_PAIRS = 600, 25
_FEW_TEST_ROWS = 500
_INFORMED = ("knows the matrix", "knows the matrix and the prior", f"knows {_KNOWN_PAIRS} pairs")


class ProjectionOperator(ProjectionSearch):
    def release(self, plan: Plan) -> Release:
        return publish(self, plan.genome)


def publish(operator: ProjectionOperator, genome: Genomes) -> Release:
    """Under a privacy budget all is measured on the public table: to let the protected records
    decide whether they are published would itself spend privacy."""
    records, table = operator.records, operator.table
    plan = ProjectionPlan.of(records, operator.designer, genome)
    target, told = table[plan.target], target_leak(records, records.split.test)
    by_chance = np.zeros_like(told)
    if records.split.is_small and not plan.differential:
        # Nothing was tuned to what the target alone tells, so all the rows may testify to that.
        overall = target_leak(records, np.arange(len(records.labels)))
        told, by_chance = overall, told - overall
    if plan.differential:
        features = records.encoder.encode(table, alone=True)
        sanitized = sanitize(plan, features, np.zeros(len(table)), target)
        measured = operator.trial.simulate(plan.mechanism, np.arange(len(records.labels)), 4).sent
    else:
        check_target(records, told, plan.max_leak)
        sanitized = sanitize(plan, records.features, records.floors.values, target)
        measured = sanitized.sent
    check_floors(plan, records.floors, measured, records.split.test)

    trial, labels = operator.trial.at_own_floors(), operator.labels(genome)
    batches = trial.for_reporting(plan.mechanism, measured)
    leaks = operator.leak.attack(batches, labels, REPORTING)
    if trial is not operator.trial:
        longest = operator.trial.simulate(plan.mechanism, np.arange(len(labels)), 4).sent
        highest = operator.trial.for_reporting(plan.mechanism, longest)
        for name, own in operator.leak.attack(highest, labels, REPORTING).items():
            leaks[name] = np.maximum(leaks[name], own)
    adversaries, informed = _reconstruct(operator, plan, batches)
    if folds := operator.rotated(with_test=True):
        turns = [leaks, *(_attacked(fold, genome) for fold in folds)]
        crossed = {f"{n}, cross-validated": np.mean([t[n] for t in turns], axis=0) for n in leaks}
        leaks = {name: own - by_chance for name, own in leaks.items()} | crossed
    findings = Leaks({name: records.by_column(own) for name, own in (leaks | informed).items()})
    plan = with_evidence(plan, findings, batches, records, len(folds) + 1)
    measures = {
        "rows": len(table),
        "withheld": len(table) - len(sanitized.table),
        "measured_on": "the public table's test rows" if plan.differential else "test rows",
        **shape_measures(plan),
        **cosine_measures(batches[2].sent, records.floors),
        **findings.to_json(),
        "leak_margin": plan.evidence and plan.evidence.margin,
        "target_leak": records.by_column(told),
        **_accuracies(operator, batches, operator.targets(genome)),
        "reconstruction": adversaries,
    }
    return Release(
        table=sanitized.table,
        claims=[claims.SanitizedVectors(replace(sanitized, plan=plan))],
        columns=claims.describe_columns(plan),
        plan=plan.model_dump(),
        transform=plan.transform,
        measures=measures,
        figures=_figures(measures),
        warnings=_warnings(operator, plan, measures),
    )


def _attacked(fold: ProjectionSearch, genome: Genomes) -> dict[str, Floats]:
    """The last test on another split, with the same settings and a matrix fitted anew."""
    mechanism, rows = fold.designer.mechanism(genome), np.arange(len(fold.records.labels))
    batches = fold.trial.for_reporting(mechanism, fold.trial.simulate(mechanism, rows, 4).sent)
    if min(len(batch.released) for batch in batches) < LEAST_RELEASED:
        raise RequirementError("The floor withholds too many records to measure the leak on.")
    return fold.leak.attack(batches, fold.labels(genome), REPORTING)


def with_evidence(
    plan: ProjectionPlan,
    findings: Leaks,
    batches: tuple[Batch, Batch, Batch],
    records: Records,
    folds: int = 1,
) -> ProjectionPlan:
    """The gate: a plan that leaks too much on the test rows is not released, nor is another tried,
    since a second plan would have been chosen with those rows."""
    leak, column, attacker = findings.worst
    if leak > plan.max_leak:
        raise RequirementError(
            f"The best plan met the leak limit in the search, but on the test rows {attacker} "
            f"reached {leak:.3f} for {column!r}, past the limit of {plan.max_leak:g}. Nothing is "
            "released. Raise --max-leak, lower --min-cosine, or use more rows."
        )
    evidence = Evidence(
        leak=leak,
        attackers=NAMES,
        training_rows=len(np.unique(batches[0].released)) + len(batches[1].released),
        test_rows=len(batches[2].released),
        highest_floor=records.floors.values.max(),
        classes=records.classes,
        folds=folds,
        margin=margin(leak, records.agents[batches[2].released]),
    )
    return plan.model_copy(update={"evidence": evidence})


def check_floors(plan: ProjectionPlan, floors: Floors, sent: Sent, test: Rows) -> None:
    if plan.mode != "mean":
        if (withheld := 1 - sent.released.mean()) > MOST_WITHHELD:
            raise RequirementError(
                f"The cosine floor cannot be met: it would withhold {withheld:.0%} of the records. "
                "Lower it, or raise --max-leak."
            )
        return
    everyone = np.arange(len(sent.cosine))
    if gap := max(floors.shortfall(rows, sent.cosine[rows]) for rows in (test, everyone)):
        raise RequirementError(
            f"The cosine floor is not met: the mean of an agent, or of the held-out records, is "
            f"{gap:.3f} under it. Lower the floor, or use --floor-mode gate or prefix."
        )


def shape_measures(plan: ProjectionPlan) -> dict[str, Any]:
    return {
        "family": plan.family,
        "n": plan.encoder.width,
        "m": len(plan.sigma),
        "sigma": max(plan.sigma),
        "norm_bound": float(np.linalg.norm(plan.mechanism.matrix)),
        "clip": plan.clip,
    }


def cosine_measures(sent: Sent, floors: Floors) -> dict[str, Any]:
    cosine = sent.cosine[sent.released]
    lengths = {} if sent.lengths is None else {"mean_length": float(sent.lengths.mean())}
    return lengths | {
        "cosine": float(cosine.mean()),
        "cosine_5th_percentile": float(np.percentile(cosine, 5)),
        "agents_with_own_mean": floors.single_agents,
        "rows_in_pooled_means": floors.pooled_rows,
    }


def cosine_figure(measures: dict[str, Any], label: str = "Mean cosine") -> Figure:
    after = f"{measures['cosine']:.3f} ({measures['cosine_5th_percentile']:.3f})"
    return Figure(f"{label} (5th percentile)", after, "1")


def _accuracies(
    operator: ProjectionOperator, batches: tuple[Batch, Batch, Batch], targets: Rows | Floats
) -> dict[str, Any]:
    records, classifier, (train, _, test) = (
        operator.records,
        operator.requirement.classifier,
        batches,
    )
    # One noisy copy of each record, as a reader of the release has.
    firsts = np.unique(train.rows, return_index=True)[1]
    train = Batch(train.rows[firsts], train.sent[firsts])
    published = operator.examples(train, targets), operator.examples(test, records.truth)
    raw = [(records.features[batch.rows], records.truth[batch.rows]) for batch in (train, test)]
    after, before = (model_score(classifier, a, b, operator.seed) for a, b in (published, raw))
    name = {"classifier": model_name(classifier, regression=records.amounts is not None)}
    if records.amounts:
        return name | {"r2": after, "raw_r2": before}
    return name | {
        "balanced_accuracy": after,
        "raw_balanced_accuracy": before,
        "majority_balanced_accuracy": 1 / len(set(raw[1][1]) - {-1}),
    }


def _target_scores(measures: dict[str, Any]) -> tuple[str, float, float, float]:
    """The score's name, and its figure for the vectors, the raw records and a blind guess."""
    if "r2" in measures:
        return "R²", measures["r2"], measures["raw_r2"], 0.0
    after, before, chance = (measures[f"{of}balanced_accuracy"] for of in ("", "raw_", "majority_"))
    return "Balanced accuracy", after, before, chance


def _reconstruct(
    operator: ProjectionOperator, plan: ProjectionPlan, batches: tuple[Batch, Batch, Batch]
) -> tuple[dict[str, dict[str, float]], dict[str, Floats]]:
    """The paper's measures for each adversary who rebuilds records; the informed ones' leaks."""
    records, mechanism, (train, _, test) = operator.records, plan.mechanism, batches
    vectors, prior = test.sent.vectors[test.sent.released], operator.designer.moments.covariance
    pairs = records.features[train.rows[:_KNOWN_PAIRS]], train.sent.vectors[:_KNOWN_PAIRS]
    draw = matrices.nrp if plan.family == "nrp" else matrices.brp
    other = draw(np.random.default_rng([operator.seed, 5]), *mechanism.matrix.shape)
    other = matrices.with_norm(other, float(np.linalg.norm(mechanism.matrix)))
    rebuilt = {
        "random inverse": reconstruction.random_inverse(vectors, other),
        "mean guess": reconstruction.mean_guess(vectors, len(prior)),
        _INFORMED[0]: reconstruction.knows_matrix(vectors, mechanism),
        _INFORMED[1]: reconstruction.knows_prior(vectors, mechanism, prior),
        _INFORMED[2]: reconstruction.knows_pairs(vectors, mechanism, prior, pairs),
    }
    truth, secrets = records.features[test.released], records.plain_secrets[test.released]
    total = squared_errors(secrets, np.nansum(secrets, axis=0) / len(secrets))
    leaks, measures = {}, {}
    for name, guesses in rebuilt.items():
        leaks[name] = share(total - squared_errors(secrets, guesses[:, records.is_private]), total)
        metrics = reconstruction.attack_metrics(truth[:_COMPARED_ROWS], guesses[:_COMPARED_ROWS])
        measures[name] = asdict(metrics) | {"leak": float(leaks[name].max())}
    views = records.secrets.shape[1] - secrets.shape[1]
    return measures, {
        f"an adversary who {name}": np.pad(leaks[name], (0, views), constant_values=-np.inf)
        for name in _INFORMED
    }


def _figures(measures: dict[str, Any]) -> tuple[Figure, ...]:
    rows, alone = measures["rows"], measures["target_leak"]
    worst = sorted(measures["leak_by_column"].items(), key=lambda column: -column[1])[:4]
    score, after, before, chance = _target_scores(measures)
    guess = "mean guess 0" if "r2" in measures else f"majority guess {chance:.3f}"
    informed, blind = (measures["reconstruction"][name] for name in (_INFORMED[1], "mean guess"))
    return (
        Figure("Rows", f"{rows - measures['withheld']:,}", f"{rows:,}"),
        Figure("Coordinates", str(measures["m"]), str(measures["n"])),
        Figure(f"On {measures['measured_on']}:", ""),
        *(
            Figure(
                f"  Leak of {name} (the true target alone: {alone[name]:.3f})", f"{leak:.3f}", "1"
            )
            for name, leak in worst
        ),
        cosine_figure(measures, "  Mean cosine"),
        Figure(f"  {score} ({measures['classifier']}; {guess})", f"{after:.3f}", f"{before:.3f}"),
        *(
            Figure(
                f"  {name.capitalize()}, given matrix and prior (mean guess {blind[name]:.2f})",
                f"{informed[name]:.2f}",
            )
            for name in ("breach", "displacement", "resemblance")
        ),
    )


def _warnings(
    operator: ProjectionOperator, plan: ProjectionPlan, measures: dict[str, Any]
) -> tuple[str, ...]:
    floors, warnings = operator.records.floors, []
    if skipped := [
        name for name in operator.records.roles.features if name not in plan.encoder.names
    ]:
        warnings.append(f"Constant columns were skipped: {a_few(skipped)}.")
    if plan.mode == "mean" and plan.agent and floors.pooled_rows and floors.values.any():
        warnings.append(
            f"{floors.pooled_rows:,} records are of agents with too few for a mean of their own. "
            "Their floor holds for their overall mean, not for each agent."
        )
    if withheld := measures["withheld"]:
        warnings.append(
            f"{withheld:,} records ({withheld / measures['rows']:.1%}) were under their cosine "
            "floor, and are withheld."
        )
    score, after, before, chance = _target_scores(measures)
    kept, raw = after - chance, before - chance
    if raw > 0.1 and kept < raw / 4:
        relax = "--epsilon" if plan.differential else "--max-leak"
        warnings.append(
            f"The vectors tell little of {plan.target!r}. {score} is "
            f"{after:.2f}, where a guess gets {chance:.2f}. Raise {relax}, fix fewer "
            "settings, or search for longer."
        )
    if plan.differential is None:
        return (*warnings, *weak_evidence(plan))
    labels = plan.class_codes(operator.table[plan.target], plan.differential.classes)
    if unknown := int((labels < 0).sum()):
        warnings.append(
            f"{unknown:,} records have a target that is blank or not in the public table; each "
            "was given a random class."
        )
    return (*warnings, *composing(plan, agent_codes(operator.table, plan.agent)))


def composing(plan: ProjectionPlan, agents: Rows) -> list[str]:
    if plan.differential is None or (most := np.bincount(agents).max()) == 1:
        return []
    return [
        f"The guarantee is for one record, and one agent has {most:,}: that agent's epsilon "
        f"is up to {most:,} times the stated one."
    ]


def weak_evidence(plan: ProjectionPlan) -> list[str]:
    warnings = []
    if plan.evidence and plan.evidence.test_rows < _FEW_TEST_ROWS:
        warnings.append(
            f"The leak was measured on only {plan.evidence.test_rows:,} rows, by attackers with "
            "little to learn from. One with more data may do clearly better."
        )
    if min(plan.sigma) == 0:
        warnings.append(claims.NO_NOISE)
    if plan.evidence and plan.evidence.leak > 0.5:
        warnings.append(f"A leak of {plan.evidence.leak:.2f} leaves a private column readable.")
    return warnings
