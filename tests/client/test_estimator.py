import io
import pickle

import numpy as np
import pytest
from fewsight_client import errors
from fewsight_client.estimator import FewsightClassifier
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils import estimator_checks

from tests.photos import QUERIES, QUERY_LABELS, SUPPORT
from tests.servers import KEY

FILES, LABELS = [*SUPPORT.values(), *QUERIES], [*SUPPORT, *QUERY_LABELS]
SMALL = [Image.open(io.BytesIO(data)).resize((64, 64)) for data in FILES]


@pytest.mark.parametrize("X", [FILES, SMALL, np.stack(SMALL)], ids=["bytes", "pil", "array"])
def test_cross_validation_scores_images(client, X):
    assert cross_val_score(FewsightClassifier(client), X, LABELS, cv=2, error_score="raise").tolist() == [
        1,
        1,
    ]


def test_cross_validation_uploads_each_image_once(client, relay, unseen):
    X = list(unseen(6).values())
    cross_val_score(
        FewsightClassifier(client), X, [0, 1] * 3, cv=3, scoring="neg_log_loss", error_score="raise"
    )
    assert len(relay.take_uploads()) == 6


def test_a_grid_search_runs_on_features(client, vectors):
    X, y = np.concatenate([vectors(0, 6), vectors(1, 6)]), [3] * 6 + [-1] * 6
    search = GridSearchCV(FewsightClassifier(client), {"classifier": ["kernel", "prototype"]}, cv=2).fit(X, y)
    assert search.best_score_ == 1
    assert search.predict(vectors(1, 2)).tolist() == [-1, -1]


def test_probabilities_are_the_servers_in_the_order_of_classes(client, folders):
    paths = np.array([[f"examples/{name}/1.jpg"] for name in SUPPORT])  # a table of one column
    model = FewsightClassifier(client).fit(paths, list(SUPPORT))
    expected = [
        [answer.probabilities[name] for name in sorted(SUPPORT)]
        for answer in client.classify(SUPPORT, QUERIES)
    ]
    assert model.classes_.tolist() == sorted(SUPPORT)
    np.testing.assert_allclose(model.predict_proba(QUERIES), expected, atol=1e-3)


def test_labels_that_are_numbers_are_not_read_as_names_unless_they_are_given_some(client, relay):
    for names, method, sent in (
        (None, "none", ["0", "1", "2"]),
        (dict(enumerate(SUPPORT)), "stda", [*SUPPORT]),
    ):
        model = FewsightClassifier(client, class_names=names).fit(FILES[:3], [0, 1, 2])
        assert model.predict(QUERIES).tolist() == [1, 2, 0]
        body = relay.sent_to("/episodes")[-1].body
        assert (body["method"], [entry["name"] for entry in body["classes"]]) == (method, sent)


def test_a_fitted_estimator_can_be_cloned_and_sent_to_another_process(client, server, monkeypatch):
    model = FewsightClassifier(client).fit(FILES[:3], LABELS[:3])
    assert KEY not in repr(model)
    assert not hasattr(clone(model), "classes_")
    assert pickle.loads(pickle.dumps(model)).predict(QUERIES).tolist() == QUERY_LABELS
    monkeypatch.setenv("FEWSIGHT_URL", server.url)
    monkeypatch.setenv("FEWSIGHT_API_KEY", KEY)
    assert model.set_params(client=None).score(QUERIES, QUERY_LABELS) == 1


def test_the_estimator_refuses_rows_that_it_cannot_answer(client, folders):
    model = FewsightClassifier(client)
    with pytest.raises(NotFittedError):
        model.predict(QUERIES)
    with pytest.raises(errors.InvalidInput, match="X has 3 rows and y has 2"):
        model.fit(QUERIES, ["a", "b"])
    with pytest.raises(errors.InvalidInput, match="To classify folders"):
        model.fit(["photos"], ["a"])
    with pytest.raises(errors.InvalidInput, match="a name of its own"):
        FewsightClassifier(client, class_names={0: "fox"}).fit(QUERIES, [0, 1, 1])
    with pytest.raises(errors.UnknownBaseSet):
        FewsightClassifier(client, base_set="absent").fit(QUERIES, QUERY_LABELS)
    with pytest.raises(errors.UnreadableImage, match=r"queries\[1\]"):
        model.fit(QUERIES, QUERY_LABELS).predict([QUERIES[0], b"text"])


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_get_params_invariance",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_set_params",
        "check_valid_tag_types",
    ],
)
def test_the_estimator_passes_the_scikit_learn_checks_that_need_no_tabular_data(check):
    getattr(estimator_checks, check)("FewsightClassifier", FewsightClassifier())
