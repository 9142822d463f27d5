"""Words, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, metrics, pipeline, preprocessing
from sklearn.feature_extraction.text import TfidfVectorizer

import gdcore
from tests.tables import public

SCRIPTS = {
    "latin": ("Très BIEN,", "affreux!", "le film était hier soir à Paris", " ", "bien"),
    "cyrillic": ("Отлично", "ужасно", "этот фильм вчера вечером в городе", " ", "отлично"),
    "devanagari": ("बढ़िया", "ख़राब", "यह फ़िल्म कल शाम शहर में", " ", "बढ़िया"),
    "chinese": ("精彩", "糟糕", "这 部 电影 昨天 晚上 在 北京", "", "精彩"),
    "emoji": ("👍", "👎", "so the film was on last night", " ", "👍"),
}


def reviews(good, bad, fillers, gap, rows=300):
    rng = np.random.default_rng(0)
    is_good = rng.random(rows) < 0.5
    texts = [gap.join(rng.permutation([good if one else bad, *rng.choice(fillers.split(), 6)])) for one in is_good]
    return pd.DataFrame({"review": texts, "stars": np.where(is_good ^ (rng.random(rows) < 0.05), "up", "down")})


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_lone_text_column_gives_named_weights_in_any_script(script):
    *words, name = SCRIPTS[script]
    fit = gdcore.fit(reviews(*words), "stars")
    weights = dict(zip(fit.weight_names, fit.weights, strict=True))
    assert weights[f"text(review)={name}"] > np.quantile(fit.weights, 0.9)
    assert fit.held_out["metrics"]["accuracy"] > 0.9


def test_beside_a_useful_column_the_notice_names_the_term():
    frame = reviews(*SCRIPTS["latin"][:4]).rename(columns={"review": "the review"}).assign(price=np.linspace(0, 1, 300))
    notices = {notice.code: notice.message for notice in gdcore.fit(frame, "stars").notices}
    assert "text(`the review`)" in notices["identifier"]
    assert gdcore.fit(frame, formula="stars ~ . + text(`the review`)").term_names == ["price", "text(the review)"]


def test_words_and_pairs_are_scikit_learns_tf_idf_under_a_given_ridge():
    frame = reviews("good", "bad", "so the film was on last night", " ").drop_duplicates("review")
    further = pd.DataFrame({"review": ["GOOD film, good", "unheard of", None]})
    fit = gdcore.fit(frame, formula="stars ~ text(review)", l2=0.01)
    counter = TfidfVectorizer(ngram_range=(1, 2), min_df=2, binary=True, norm=None).fit(frame.review)
    halves = [0.5 if " " in name else 1 for name in counter.get_feature_names_out()]
    X, Z = (
        preprocessing.normalize(counter.transform(rows.review.fillna("")).toarray() * halves)
        for rows in (frame, further)
    )
    peer = linear_model.LogisticRegression(alpha=len(frame) / 100, tol=1e-10).fit(X, frame.stars)
    expected = dict(zip("text(review)=" + counter.get_feature_names_out(), peer.coef_[0], strict=True))
    assert dict(zip(fit.weight_names, fit.weights, strict=True)) == pytest.approx(expected, abs=1e-3)
    assert fit.probabilities(further) == pytest.approx(peer.predict_proba(Z), abs=1e-3)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_messages_are_told_apart_at_no_higher_loss_than_scikit_learns():
    frame = pd.read_csv(public("sms.tsv"), sep="\t", names=["c1", "c2"], quoting=3)
    assert gdcore.fit(frame, "c1").held_out["metrics"]["f1"] > 0.93
    train, test = frame[:4000], frame[4000:]
    peer = pipeline.make_pipeline(TfidfVectorizer(), linear_model.LogisticRegressionCV(scoring="neg_log_loss"))
    loss = metrics.log_loss(test.c1, peer.fit(train.c2, train.c1).predict_proba(test.c2))
    assert gdcore.fit(train, "c1").evaluate(test)["loss"] <= loss


@pytest.mark.parametrize("copies", [300, 600])
def test_copies_of_a_text_are_held_out_together(copies):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(2000, size=15)) for _ in range(600)]
    frame = pd.DataFrame({"c": texts, "y": rng.integers(2, size=600)})
    fit = gdcore.fit(pd.concat([frame, frame[:copies]]), "y")
    assert fit.weight_names[0].startswith("text(c)=")
    assert fit.held_out["metrics"]["auc"] < 0.58


def test_texts_in_many_stretches_give_the_model_of_one(monkeypatch):
    frame = reviews(*SCRIPTS["latin"][:4])
    frame.loc[::7, "review"], frame.loc[1::9, "review"] = None, "!!"
    whole = gdcore.fit(frame, formula="stars ~ text(review)")
    monkeypatch.setattr("gdcore.tables.words._STRETCH", 100)
    cut = gdcore.fit(frame, formula="stars ~ text(review)")
    assert (cut.weight_names, cut.weights.tolist()) == (whole.weight_names, whole.weights.tolist())
    assert cut.scores(frame[:20]).tolist() == whole.scores(frame)[:20].tolist()
