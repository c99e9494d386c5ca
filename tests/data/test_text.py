import numpy as np

from recbole_newsfb.data import text

TITLES = ["Storm delays  ferry", "", "Ferry, storm-lashed,\tsinks ", "東京 storm", " ", "a " * 40, "İ STORM\xa0again"]


def test_titles_taken_a_word_at_a_time_give_the_vectors_of_whole_titles():
    projection = text.fit_projection(TITLES)
    whole = text._ngrams(TITLES) @ projection
    assert whole[0].any()
    np.testing.assert_allclose(text.title_vectors(TITLES, projection), whole, rtol=1e-4, atol=1e-4)
    assert text.title_vectors([], projection).shape == (0, projection.shape[1])


def test_title_words_keep_their_order_up_to_the_limit():
    vocabulary = text.fit_vocabulary(TITLES[:5])
    assert vocabulary[:2] == ["storm", "ferry"]
    names = np.array(["", "?", *vocabulary])[text.title_words(TITLES, vocabulary)]
    spelt = [" ".join(row).strip() for row in names]
    assert spelt == [
        "storm delays ferry",
        "",
        "ferry storm lashed sinks",
        "東 京 storm",
        "",
        "? " * 29 + "?",
        "? storm ?",
    ]
