import numpy as np
import pandas as pd
import pytest
from sklearn import decomposition
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import check_estimator

from anonopt.errors import InputError
from anonopt.projection import BRP, NRP, PCA, ASUPStyle, Drop, Shaped

RNG = np.random.default_rng(0)
X = RNG.standard_normal((2500, 8)) @ RNG.standard_normal((8, 8)) + 5


@pytest.mark.parametrize(
    "transformer",
    [NRP(), BRP(), PCA(), Drop(), ASUPStyle(), Shaped(), NRP(sigma=1, clip=2), BRP(scope="record")],
    ids=repr,
)
def test_scikit_learns_estimator_checks(transformer):
    check_estimator(transformer, on_skip=None)


def test_nrp_is_the_product_with_a_matrix_of_the_given_norm():
    nrp = NRP(3, norm_bound=7, random_state=0).fit(X)
    assert np.linalg.norm(nrp.matrix_) == pytest.approx(7)
    assert np.allclose(nrp.transform(X), scale(X) @ nrp.matrix_)


def test_pca_agrees_with_scikit_learn():
    theirs = decomposition.PCA(3).fit_transform(scale(X))
    assert np.allclose(np.abs(PCA(3).fit_transform(X)), np.abs(theirs))


def test_drop_takes_names():
    frame = pd.DataFrame(X[:, :3], columns=["a", "b", "c"])
    assert np.allclose(Drop(["b"], standardize=False).fit_transform(frame), frame[["a", "c"]])
    with pytest.raises(InputError, match="'e'"):
        Drop(["e"]).fit(frame)


def test_a_lossless_projection_inverts():
    brp = BRP(8, random_state=0).fit(X)
    assert np.allclose(brp.inverse_transform(brp.transform(X)), X)


def test_shaped_vectors_are_uncorrelated_with_the_private_columns():
    z = Shaped([0, 1], 6, penalty=1e9).fit_transform(X)
    assert np.abs(np.corrcoef(X[:, :2].T, z.T)[:2, 2:]).max() < 1e-4


def test_the_mask_leaves_out_the_closest_public_column():
    closest = 1 + np.abs(np.corrcoef(X.T)[0, 1:]).argmax()
    matrix = Shaped([0], 3, mask=True, d=1).fit(X).matrix_
    assert np.flatnonzero(~matrix.any(axis=1)).tolist() == [0, closest]


@pytest.mark.system_randomness
def test_noise_has_its_deviation_and_does_not_come_from_the_seed():
    clean = NRP(4, random_state=0).fit_transform(X)
    noisy = NRP(4, sigma=2, random_state=0).fit(X)
    noise = noisy.transform(X) - clean
    assert noise.std() == pytest.approx(2, rel=0.06)
    other_batch = noisy.transform(X[:-1]) - clean[:-1]
    other_sigma = NRP(4, sigma=1, random_state=0).fit_transform(X)[:-1] - clean[:-1]
    for other in (other_batch, other_sigma):
        assert abs(np.corrcoef(noise[:-1].ravel(), other.ravel())[0, 1]) < 0.07


@pytest.mark.parametrize(
    ("scope", "learns"), [("shared", True), ("agent", False), ("record", False)]
)
def test_only_a_shared_matrix_leaves_something_to_learn(scope, learns):
    label = X[:, 0] > 5
    z = NRP(8, scope=scope, random_state=0).fit_transform(X, agents=np.arange(len(X)) // 5)
    accuracy = LogisticRegression().fit(z[:1500], label[:1500]).score(z[1500:], label[1500:])
    assert accuracy > 0.9 if learns else accuracy < 0.58


def test_an_agent_keeps_its_matrix():
    nrp = NRP(3, scope="agent", random_state=0).fit(X)
    z = nrp.transform(X[[0, 0, 0]], agents=["a", "b", "a"])
    assert np.allclose(z[0], z[2])
    assert not np.allclose(z[0], z[1])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_is_refused_even_in_a_dropped_column(value):
    damaged = X.copy()
    damaged[2000, 0] = value
    with pytest.raises(InputError, match="NaN or inf"):
        Drop([0]).fit(X).transform(damaged)


def test_m_above_n_is_refused():
    with pytest.raises(InputError, match="m is 9, above the 8"):
        NRP(9).fit(X)
