"""A recoding that can be undone hides nobody, so it must not change what a rehearsal finds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import anonopt
from anonopt import extend
from anonopt.release.adversary import Adversary
from anonopt.release.release import Release
from anonopt.release.undoing.margins import tightened_columns
from anonopt.tables.dataset import Dataset

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "pay": RNG.lognormal(10, 0.5, 1600).astype(int),
        "age": RNG.integers(20, 80, 1600),
        "job": RNG.choice(list("abcdefghijklmnopqrst"), 1600),
    }
)
MEMBERS, OTHERS = PEOPLE[:800], PEOPLE[800:]
NAMES = dict(zip("abcdefghijklmnopqrst", "tkajbscdrefgqhiplmon", strict=True))
DAY = np.datetime64("1900-01-01")


def rehearsed(table, people=PEOPLE, count=800):
    text = people[list(table)].astype(str)
    data = Dataset(frame=text, roles={"qi": tuple(table)})
    battery = Adversary(data).battery(Release(table=table), text[:count], text[count:])
    assert not list(battery.blind_spots())
    return battery.untrained_auc


def by_the_recipe(recode, people=PEOPLE):
    """Recode each person, and look for that row."""
    rows = [tuple(row) for row in recode(people).to_numpy()]
    published = set(rows[:800])
    return roc_auc_score(np.arange(1600) < 800, [row in published for row in rows])


@pytest.mark.parametrize(
    "recode",
    [
        lambda rows: rows[["pay"]] // 2 * 2 + 777,
        lambda rows: rows[["pay"]].clip(12_000, 40_000) // 2 * 2 + 777,
        lambda rows: (rows[["pay"]] / 1000).round(2),
        lambda rows: np.log(rows[["pay"]]).round(4),
        lambda rows: (rows[["pay"]] // 4) ** 2,
        lambda rows: rows[["pay"]] * 7919 % 20_011,
        lambda rows: (rows[["pay"]] // 5 * 5 + 777).map(lambda low: f"[{low}, {low + 4}]"),
        lambda rows: rows[["age"]].rsub(99).assign(job=rows["job"].map(NAMES)),
        lambda rows: rows[["age"]].assign(job=rows["job"].where(rows["job"] < "p", "a")),
    ],
)
def test_a_recoding_is_undone_as_well_as_by_somebody_who_has_the_recipe(recode):
    assert by_the_recipe(recode) > 0.6
    assert -0.02 < rehearsed(recode(MEMBERS)) - by_the_recipe(recode) < 0.1


def test_dates_that_were_rounded_and_shifted_are_undone():
    people = pd.DataFrame({"born": DAY + PEOPLE["pay"].to_numpy() // 2})

    def recode(rows):
        days = (rows["born"].to_numpy("datetime64[D]") - DAY).astype(int)
        return pd.DataFrame({"born": (DAY + days // 3 * 3 + 400).astype(str)})

    found = rehearsed(recode(people[:800]), people)
    assert found == pytest.approx(by_the_recipe(recode, people), abs=0.05)


def test_a_shift_adds_nothing_to_noise():
    noisy = (MEMBERS[["pay"]] + RNG.normal(0, 2, (800, 1))).round(1)
    gaps = np.abs(PEOPLE[["pay"]].to_numpy() - noisy["pay"].to_numpy()).min(axis=1)
    nearest = roc_auc_score(np.arange(1600) < 800, -gaps)
    assert nearest > 0.75
    assert rehearsed(noisy + 777) == pytest.approx(nearest, abs=0.05)


@pytest.mark.parametrize(
    "hidden",
    [
        MEMBERS[["pay"]] // 8000 * 8000 + 777,
        (MEMBERS[["pay"]] + RNG.normal(0, 2000, (800, 1))).round() + 777,
        MEMBERS[["pay"]].assign(pay=RNG.lognormal(10, 0.5, 800).astype(int)),
    ],
)
def test_what_is_hidden_is_not_learnt_by_heart(hidden):
    assert rehearsed(hidden) < 0.55


@pytest.mark.parametrize(
    ("widen", "spelling"),
    [
        (lambda low, high: (int(low * 0.95), int(high * 1.05)), "[{}, {}]"),
        (lambda low, high: (low - 3000, high + 3000), "{} to {}"),
        (lambda low, high: (2 * low - high, 2 * high - low), "[{}, {}]"),
    ],
)
def test_a_margin_round_tight_labels_hides_nobody(widen, spelling):
    classes = MEMBERS["pay"].groupby(MEMBERS["pay"].rank(method="first") // 5)
    lows, highs = (classes.transform(end) for end in ("min", "max"))
    labels = [spelling.format(*widen(*ends)) for ends in zip(lows, highs, strict=True)]
    by_the_ends = roc_auc_score(np.arange(1600) < 800, PEOPLE["pay"].isin({*lows, *highs}))
    assert by_the_ends > 0.68
    assert rehearsed(pd.DataFrame({"pay": labels})) > by_the_ends - 0.02


def test_a_margin_that_no_curve_follows_is_undone_by_the_recipe():
    def widened(rows):
        pay = rows["pay"].astype(int)
        classes = pay.groupby(pay.rank(method="first") // 5)
        lows, highs = (classes.transform(end) for end in ("min", "max"))
        lows, highs = lows - lows * 7919 % 3001, highs + highs * 7919 % 3001
        return pd.DataFrame({"pay": "[" + lows.astype(str) + ", " + highs.astype(str) + "]"})

    text = PEOPLE[["pay"]].astype(str)
    release = Release(table=widened(MEMBERS), recipe=widened)
    adversary = Adversary(Dataset(frame=text, roles={"qi": ("pay",)}))
    # Two in each class of five are named, so a look-up of the ends has an AUC of 0.7.
    assert adversary.battery(release, text[:800], text[800:]).untrained_auc > 0.68


def test_fixed_bands_are_not_drawn_in_to_their_members():
    bands = (MEMBERS[["pay"]] // 1000 * 1000).map(lambda low: f"[{low}, {low + 999}]")
    assert not tightened_columns(bands, MEMBERS.astype(str), ["pay"], {}, lambda: [bands[::2]])


def attacks_on(table, people):
    text = people.astype(str)
    data = Dataset(frame=text, roles={"qi": tuple(people)})
    table = table.sample(frac=1, random_state=0)
    return Adversary(data).battery(Release(table=table), text[:800], text[800:])


def limited(recode, kind):
    """A plug-in that claims a limit, run on people whose pay nobody shares."""
    rng, limit = np.random.default_rng(1), extend.AttackLimit(["pay"], 0.62)
    people = pd.DataFrame(
        {"pay": rng.integers(10**6, 9 * 10**6, 1000), "ward": PEOPLE["age"][:1000]}
    )

    class Own(kind):
        space = extend.Space([extend.Bit("unused")])

        def __init__(self, frame):
            self.frame = frame

        def evaluate(self, genomes):
            return extend.Scores(np.zeros(len(genomes)), np.zeros(len(genomes)))

        def simulate(self, genes, rows, rng):
            return rows[["pay"]]

        def publish(self, genes, rows):
            return extend.Release(table=recode(limit.members(rows).astype(int)), claims=[limit])

        if kind is extend.Operator:

            def release(self, plan):
                return self.publish({}, self.frame)

    return extend.tune(Own, people, qi=["pay"], keep=["ward"], evaluations=2, jobs=1)


@pytest.mark.parametrize(
    ("recode", "kind"),
    [
        (lambda rows: 10**6 + rows[["pay"]] * 7919 % 8_000_009, extend.Operator),
        (lambda rows: np.sin(rows["pay"]).round(6).to_frame("token"), extend.TableOperator),
        (lambda rows: rows.assign(pay=rows["pay"] + rows["ward"] ** 2 * 99), extend.TableOperator),
    ],
)
def test_a_code_of_values_that_nobody_shares_does_not_pass_for_noise(recode, kind):
    with pytest.raises(anonopt.VerificationError, match=r"AUC of (0\.9|1\.0)"):
        limited(recode, kind)


def test_noise_on_values_that_nobody_shares_passes():
    def noisy(rows):
        noise = np.random.default_rng(0).normal(0, 10**6, (len(rows), 1))
        return (rows[["pay"]] + noise).round()

    result = limited(noisy, extend.TableOperator)
    assert "AUC of at most 0.62" in result.guarantee.statement
    for said in (repr(result), " ".join(result.guarantee.limits)):
        assert "holds for these attackers alone" in said


def test_a_code_that_keeps_the_rough_size_is_not_taken_for_a_curve():
    people = pd.DataFrame({"pay": np.random.default_rng(1).integers(10_000, 20_000, 1600)})

    def recode(rows):
        return rows // 1000 * 1000 + rows // 2 * 7919 % 1000

    assert rehearsed(recode(people[:800]), people) >= by_the_recipe(recode, people) > 0.85


def test_a_published_column_does_not_hide_a_member_in_a_vector():
    rng = np.random.default_rng(0)
    start, wait = rng.uniform(0, 1000, 1600).round(2), rng.integers(0, 1000, 1600)
    text = pd.DataFrame({"start": start, "wait": wait}).astype(str)
    vectors = (start + wait + rng.normal(0, 0.1, 1600))[:800]
    gaps = np.abs(start[:, None] - (vectors - wait[:800])).min(axis=1)
    nearest = roc_auc_score(np.arange(1600) < 800, -gaps)

    table = pd.DataFrame({"start": "*", "wait": text["wait"][:800], "z1": vectors})
    data = Dataset(frame=text, roles={"qi": ("start",), "keep": ("wait",)})
    attacks = Adversary(data).battery(Release(table=table), text[:800], text[800:])
    assert nearest > 0.8 and attacks.untrained_auc > nearest - 0.05


def test_a_recoding_is_undone_under_a_new_name_too():
    def recode(rows):
        return pd.DataFrame({"log_pay": np.log(rows["pay"]).round(4)})

    attacks = attacks_on(recode(MEMBERS), PEOPLE[["pay"]])
    assert not list(attacks.blind_spots())
    assert -0.02 < attacks.untrained_auc - by_the_recipe(recode) < 0.1


@pytest.mark.parametrize("change", [np.add, np.multiply])
def test_a_change_that_is_drawn_for_each_group_is_undone(change):
    rng, names = np.random.default_rng(0), list("abcd")
    true, site = rng.normal(50, 10, (1600, 4)).round(2), rng.integers(3, size=1600)
    people = pd.DataFrame(true, columns=names).assign(site=np.array(list("xyz"))[site])
    shown = pd.DataFrame(change(true, rng.uniform(5, 90, (3, 4))[site])[:800], columns=names)

    # Somebody who knows only each column's mean in the population can nearly undo it.
    means = shown.groupby(site[:800]).transform("mean")
    back = (shown - means + 50 if change is np.add else shown / means * 50).to_numpy()
    gaps = ((true[:, None] - back) ** 2).sum(axis=2) + 1e6 * (site[:, None] != site[:800])
    nearest = roc_auc_score(np.arange(1600) < 800, -gaps.min(axis=1))
    assert rehearsed(shown.round(2).assign(site=people["site"]), people) > nearest - 0.02 > 0.9


@pytest.mark.parametrize(("is_copy", "sites"), [(True, 1), (True, 3), (False, 3)])
def test_made_up_rows_are_moved_back_and_tell_only_if_they_are_copies(is_copy, sites):
    rng, names = np.random.default_rng(0), list("abcd")
    true, fresh = rng.normal(50, 10, (2, 1600, 4)).round(2)
    made = (true if is_copy else fresh)[:800] + rng.normal(0, 0.2, (800, 4))
    gaps = ((true[:, None] - made) ** 2).sum(axis=2).min(axis=1)
    nearest = roc_auc_score(np.arange(1600) < 800, -gaps)

    site = rng.integers(sites, size=1600)
    text = pd.DataFrame(true, columns=names).assign(site=site).astype(str)
    table = pd.DataFrame(made * 1.1 + 2 + 9 * site[:800, None], columns=names).round(2)
    table = table.assign(site=site[:800]).sample(frac=1, random_state=0, ignore_index=True)
    release = Release(table=table, artificial=True, recipe=lambda rows: pd.DataFrame())
    adversary = Adversary(Dataset(frame=text, roles={"qi": tuple(text)}))
    attacks = adversary.battery(release, text[:800], text[800:])
    assert attacks.untrained_auc == pytest.approx(nearest, abs=0.05)


def turned(numbers, rng):
    return np.sin(numbers @ np.linalg.qr(rng.normal(size=(3, 3)))[0] + rng.uniform(0, 9, 3))


@pytest.mark.parametrize("artificial", [False, True])
@pytest.mark.parametrize(("noise", "passes"), [(0.002, False), (1.0, True)])
def test_a_recoding_that_nobody_foresaw_passes_only_with_noise_in_each_row(
    artificial, noise, passes
):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.normal(0, 2, (1500, 3)).round(3), columns=list("abc"))
    limit = extend.AttackLimit(list("abc"), 0.62, artificial=artificial)

    class Own(extend.Operator):
        space = extend.Space([extend.Bit("unused")])

        def __init__(self, frame):
            self.rows = limit.members(frame).astype(float)

        def evaluate(self, genomes):
            return extend.Scores(np.zeros(len(genomes)), np.zeros(len(genomes)))

        def release(self, plan):
            rows = self.rows.sample(frac=1, random_state=0)
            rows[:] = (2 * turned(rows.to_numpy(), rng) + rng.normal(0, noise, rows.shape)).round(3)
            table = rows.reset_index(drop=True) if artificial else rows
            return extend.Release(table=table, claims=[limit], artificial=artificial)

    if passes:
        assert extend.tune(Own, people, evaluations=2, jobs=1).guarantee.verified
    else:
        with pytest.raises(anonopt.VerificationError, match="keep people apart"):
            extend.tune(Own, people, evaluations=2, jobs=1)


@pytest.mark.parametrize(
    ("noisy", "left"),
    [
        (lambda x, rng: x * rng.lognormal(0, 0.3, (300, 1)), lambda x: x[:, :1] / x[:, 1:]),
        (lambda x, rng: x + rng.normal(0, 5000, (300, 1)), lambda x: x[:, :1] - x[:, 1:]),
        (lambda x, rng: x + rng.normal(0, 5000, (300, 2)).round(), lambda x: (x % 1).round(2)),
    ],
)
def test_what_noise_leaves_alone_is_attacked(noisy, left):
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.lognormal(10, 0.5, (600, 2)).round(2), columns=["pay", "rent"])
    table = noisy(people[:300], rng).round(2)
    gaps = np.abs(left(people.to_numpy())[:, None] - left(table.to_numpy())).sum(axis=2)
    nearest = roc_auc_score(np.arange(600) < 300, -gaps.min(axis=1))
    assert rehearsed(table, people, 300) > nearest - 0.02 > 0.9


@pytest.mark.parametrize(("change", "draws"), [(np.add, 1), (np.multiply, 1), (np.multiply, 2)])
def test_noise_that_a_row_shares_is_found_without_knowing_whose_it_is(change, draws):
    rng, names = np.random.default_rng(0), ["pay", "rent"]
    people = pd.DataFrame(rng.lognormal(10, 0.5, (360, 2)).round(2), columns=names)
    noise = rng.lognormal(9 * (change is np.add), 0.3, (180, draws))
    table = change(people[:180], noise).round(2).sort_values("pay", ignore_index=True)
    found = anonopt.attack(table, members=people[:180], others=people[180:], qi=names)
    assert found.membership_auc > 0.98 if draws == 1 else found.membership_auc < 0.6


def test_made_up_rows_that_keep_their_cents_give_members_away():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.lognormal(10, 0.5, (600, 2)).round(2), columns=["pay", "rent"])
    table = (people[:300] + rng.normal(0, 5000, (300, 2)).round()).round(2)
    table = table.sample(frac=1, random_state=0, ignore_index=True)
    shown, true = (((own * 100).round() % 100) @ [100, 1] for own in (table, people))
    by_cents = roc_auc_score(np.arange(600) < 300, true.isin(shown))

    text = people.astype(str)
    release = Release(table=table, artificial=True, recipe=lambda rows: pd.DataFrame())
    adversary = Adversary(Dataset(frame=text, roles={"qi": tuple(text)}))
    assert adversary.battery(release, text[:300], text[300:]).untrained_auc > by_cents - 0.02 > 0.9
