"""The kernel that refines a plan of `cuts`: a short annealing, one column at a time."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from anonopt.kernels.chance import below, uniform
from anonopt.kernels.compiling import helper, inner
from anonopt.operators.generalization.global_recoding import incremental_score as books
from anonopt.operators.generalization.global_recoding.decoding import Mapping, decode, price_cosine
from anonopt.operators.generalization.global_recoding.genes import Coding, Integers
from anonopt.operators.generalization.global_recoding.incremental_score import (
    COST,
    KEPT,
    PARTS,
    RISK,
    WORTH,
    IncrementalScore,
    LabelPrices,
)
from anonopt.operators.generalization.global_recoding.moves import change
from anonopt.operators.generalization.global_recoding.scoring import Workspace
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.rules import Rules
from anonopt.search.space import Genomes
from anonopt.utility.features import Floats

# Work is counted in whole evaluations, one of which takes every row through every column. These
# are the costs of other steps in rows times columns, measured in benchmarks/search_speed.py.
SETUP_WORK, CELL_WORK, ATOM_WORK = 2.5, 28.0, 30.0
# What it takes to hand one plan to a kernel, which on a small table is most of an evaluation.
CALL_WORK = 15_000
MOVES_PER_GENE = 6
_FIGURES = ("work", "budget", "heat", "penalty", "best_cost", "best_violation", "violation")
STATE = np.dtype([*((name, "f8") for name in _FIGURES), ("seed", "u8")])


class Limits(NamedTuple):
    rows: float
    suppressible: float
    risk: float


class Desk(NamedTuple):
    """One run's own arrays.

    genome, best, undo:  the current genome, the best so far, and the genes before a move
    bank, new_bank:      [atom] -> where its label's classes are stored, before and after a move
    label_bank, owner:   [label] -> its bank, and [bank] -> its label, after a move
    state:               one record of STATE
    """

    genome: Genomes
    best: Genomes
    undo: Genomes
    bank: Integers
    new_bank: Integers
    label_bank: Integers
    owner: Integers
    bank_score: Floats
    state: NDArray[Any]


def new_desk(genome: Genomes, atoms: int, effort: int, heat: float, seed: int) -> Desk:
    bank, new_bank, label_bank, owner = np.empty((4, atoms + 1), np.int64)
    state = np.array([(0.0, effort, heat, 3.0, math.inf, math.inf, 0.0, seed)], dtype=STATE)
    current, best, undo = np.tile(genome, (3, 1))
    scores = np.empty((atoms + 1, PARTS))
    return Desk(current, best, undo, bank, new_bank, label_bank, owner, scores, state)


@inner
def anneal(
    coding: Coding,
    rows: Rows,
    rules: Rules | None,
    prices: LabelPrices,
    limits: Limits,
    space: Workspace,
    running: IncrementalScore,
    desk: Desk,
) -> None:
    """Leave in `desk.best` the best genome met: the cheapest of those that violate least."""
    columns, state = len(coding.kind), desk.state[0]
    for column in range(columns):
        _decode(coding, column, desk.genome, prices, space.mapping)
    column = below(state, columns)
    while state.work + SETUP_WORK < state.budget:
        # Never the same column twice running.
        column = (column + 1 + below(state, columns - 1)) % columns
        genes = coding.first_gene[column + 1] - coding.first_gene[column]
        if uniform(state) * 4 < genes:
            state.work += SETUP_WORK
            _visit(coding, rows, rules, prices, limits, column, space, running, desk)
            # The penalty settles where the run keeps crossing the edge of the feasible region.
            factor = 1.8 if state.violation > 0 else 0.8
            state.penalty = min(max(state.penalty * factor, 0.5), 1e6)


@helper
def _decode(
    coding: Coding, column: int, genome: Genomes, prices: LabelPrices, mapping: Mapping
) -> None:
    decode(coding, column, genome, mapping)
    if prices.variance != 0:
        price_cosine(coding, column, mapping)


@helper
def _visit(
    coding: Coding,
    rows: Rows,
    rules: Rules | None,
    prices: LabelPrices,
    limits: Limits,
    column: int,
    space: Workspace,
    running: IncrementalScore,
    desk: Desk,
) -> None:
    state, mapping, first = desk.state[0], space.mapping, coding.first_atom[column]
    atoms = coding.first_atom[column + 1] - first
    genes = desk.genome[coding.first_gene[column] : coding.first_gene[column + 1]]
    contexts = books.form_cells(coding, rows, prices, column, space, running)
    most_banks = min(len(running.class_sums) // contexts, atoms)
    if mapping.label_count[column] > most_banks:
        return
    desk.bank[:atoms] = -1
    banks, energy, unit = 0, math.inf, 1 / (len(rows.weight) * len(coding.kind) + CALL_WORK)
    stop = min(state.work + 4 * SETUP_WORK, state.budget)
    # The first round changes no gene, and posts every atom to its bank.
    for turn in range(1 + MOVES_PER_GENE * len(genes)):
        for gene in range(len(genes)):
            desk.undo[gene] = genes[gene]
        if turn > 0:
            change(coding, column, genes, state)
            _decode(coding, column, desk.genome, prices, mapping)
        accepted, cells = False, 0
        if mapping.label_count[column] <= most_banks:
            needed = _assign_banks(mapping, first, atoms, mapping.label_count[column], banks, desk)
            while banks < needed:
                books.clear_bank(running, contexts, banks)
                banks += 1
            touched, cells = _move_atoms(running, contexts, atoms, desk.bank, desk.new_bank, 0)
            _copy_scores(running.bank_score, desk.bank_score, banks)
            books.try_touched(
                rules, prices, space.tally, running, contexts, touched, desk.bank_score
            )
            cost, violation = _score(prices, limits, mapping, first, atoms, desk)
            new_energy = math.log(max(cost, 1e-12)) + state.penalty * violation
            heat = state.heat * (1 - state.work / state.budget) ** 2
            accepted = new_energy <= energy - heat * math.log(1 - uniform(state))
            _keep_if_best(cost, violation, desk)
            if accepted:
                energy, state.violation = new_energy, violation
                books.commit_touched(running, contexts, touched)
                _copy_scores(desk.bank_score, running.bank_score, banks)
                for atom in range(atoms):
                    desk.bank[atom] = desk.new_bank[atom]
            else:
                _move_atoms(running, contexts, atoms, desk.new_bank, desk.bank, -1)
        if not accepted:
            for gene in range(len(genes)):
                genes[gene] = desk.undo[gene]
        state.work += unit * (CELL_WORK * cells + ATOM_WORK * (atoms + 4))
        if state.work >= stop:
            break
    _decode(coding, column, desk.genome, prices, mapping)


@helper
def _assign_banks(
    mapping: Mapping, first: int, atoms: int, labels: int, banks: int, desk: Desk
) -> int:
    """Give each label a bank that many of its atoms are in already; return the banks needed."""
    # A majority vote per label, in one pass (Boyer and Moore).
    votes = desk.new_bank
    votes[:labels] = 0
    for atom in range(atoms):
        label = mapping.label[first + atom]
        if votes[label] == 0:
            desk.label_bank[label] = desk.bank[atom]
        votes[label] += 1 if desk.label_bank[label] == desk.bank[atom] else -1
    desk.owner[: max(banks, labels)] = -1
    for label in range(labels):
        bank = desk.label_bank[label]
        if bank >= 0 and (desk.owner[bank] < 0 or votes[label] > votes[desk.owner[bank]]):
            desk.owner[bank] = label
    free = 0
    for label in range(labels):
        if desk.label_bank[label] < 0 or desk.owner[desk.label_bank[label]] != label:
            while desk.owner[free] >= 0:
                free += 1
            desk.label_bank[label], desk.owner[free] = free, label
    for atom in range(atoms):
        desk.new_bank[atom] = desk.label_bank[mapping.label[first + atom]]
    return max(banks, labels)


@helper
def _move_atoms(
    running: IncrementalScore,
    contexts: int,
    atoms: int,
    source: Integers,
    target: Integers,
    touched: int,
) -> tuple[int, int]:
    cells = 0
    for atom in range(atoms):
        if source[atom] != target[atom]:
            if source[atom] >= 0:
                touched = books.post(running, contexts, atom, source[atom], -1.0, touched)
            touched = books.post(running, contexts, atom, target[atom], 1.0, touched)
            count = running.first_cell[atom + 1] - running.first_cell[atom]
            cells += count if source[atom] >= 0 else count // 4
    return touched, cells


@helper
def _copy_scores(source: Floats, target: Floats, banks: int) -> None:
    for bank in range(banks):
        for part in range(PARTS):
            target[bank, part] = source[bank, part]


@helper
def _score(
    prices: LabelPrices, limits: Limits, mapping: Mapping, first: int, atoms: int, desk: Desk
) -> tuple[float, float]:
    cost, kept, risk, label = prices.base, 0.0, 0.0, 0
    for atom in range(atoms):
        if mapping.label[first + atom] == label:  # Labels are numbered by their first atoms.
            own = desk.bank_score[desk.new_bank[atom]]
            cost += own[COST] + own[WORTH] * books.label_cost(prices, mapping, first, atom)
            kept, risk, label = kept + own[KEPT], risk + own[RISK], label + 1
    violation = max(limits.rows - kept - limits.suppressible, 0.0) / limits.rows
    return cost, violation + max(risk / max(kept, 1.0) - limits.risk, 0.0)


@helper
def _keep_if_best(cost: float, violation: float, desk: Desk) -> None:
    state = desk.state[0]
    if (violation, cost) < (state.best_violation, state.best_cost):
        state.best_violation, state.best_cost = violation, cost
        for gene in range(len(desk.genome)):
            desk.best[gene] = desk.genome[gene]
