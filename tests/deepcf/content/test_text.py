"""Terms, and the index of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepcf.content.descriptions import Content, Descriptions, group_codes
from deepcf.content.index import MAX_POSTINGS, MIN_IDF, cosines, cosines_of_pair, search
from deepcf.content.terms import MAX_TERMS, Terms

ITEMS = 8
KEYS = np.arange(ITEMS, dtype=np.int32)
TITLES = st.lists(st.sampled_from(["red", "mug", "teapot", "大", "皿"]), max_size=4).map(" ".join)


def terms(title=None, description=None, categories=None, attributes=None):
    return Terms.of([title], [description], [categories], [attributes]).packed.tolist()


def cosine(text, first, second):
    return cosines_of_pair(text, first, second)[1]


def described(titles):
    return Descriptions(Terms.of(titles, *[[None] * len(titles)] * 3), np.zeros(len(titles), int))


@pytest.mark.parametrize(
    "spellings",
    [
        ("Crème Brûlée", "CREME  BRULEE!", "Cre\u0300me-bru\u0302le\u0301e"),
        ("\uff2d\uff35\uff27 \uff11\uff12", "mug 12"),
        ("ﾏｸﾞｶｯﾌﾟ", "マグカップ"),
        ("STRASSE", "Straße"),
        ("Space Quest™", "space quest"),
    ],
)
def test_spellings_of_one_title_have_the_same_terms(spellings):
    assert len({tuple(terms(title)) for title in spellings}) == 1
    assert terms(spellings[0])


@pytest.mark.parametrize(
    ("title", "alike", "other"),
    [
        ("青いティーカップ", "赤いティーカップとソーサー", "木製の写真立て"),
        ("蓝色陶瓷茶杯", "红色茶杯套装", "无线蓝牙耳机"),
        ("ถ้วยกาแฟสีแดง", "ชุดถ้วยกาแฟ", "รองเท้าวิ่ง"),
        ("파란 찻잔세트", "찻잔을 위한 받침", "무선 이어폰"),
        ("Синяя чашка", "Большие чашки", "Беговые кроссовки"),
        ("Kaffeetasse", "Teetasse", "Gartenschlauch"),
        ("चाय का कप", "लाल चाय कप", "दौड़ने के जूते"),
        ("كوب شاي أزرق", "طقم كوب شاي", "حذاء رياضي"),
    ],
)
def test_like_titles_are_found_in_any_script(title, alike, other):
    text = described([title, alike, other]).content.text
    assert cosine(text, 0, 1) > 3 * cosine(text, 0, 2)


def test_every_field_counts_but_markup_addresses_and_stock():
    assert (
        terms(description="<p class='x'>soft&nbsp;wool</p>") == terms(description="soft wool") != []
    )
    assert terms(categories=["Kitchen > Tea"]) == terms(categories=["kitchen", "TEA"]) != []
    assert terms(attributes={"price": 10}) == terms(attributes={"price": 10.5}) != []
    assert not set(terms(attributes={"price": 10})) & set(terms(attributes={"price": 90}))
    assert terms(attributes={"brand": "acme"}) != terms(attributes={"color": "acme"}) != []
    assert terms(attributes={"url": "/a", "image": "a.png", "stock": 4, "price": 0}) == []


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=300))
def test_any_text_gives_a_bounded_number_of_distinct_terms_and_spares_the_next_item(text):
    both = Terms.of([text * 9, "mug"], [text * 9, None], [[text] * 99, None], [{text: text}, None])
    first = both.buckets[: both.offsets[1]]
    assert len(first) <= MAX_TERMS.sum()
    assert (np.diff(first) > 0).all()
    assert both.packed[both.offsets[1] :].tolist() == terms("mug")


@given(st.lists(st.dictionaries(st.integers(0, ITEMS - 1), TITLES, min_size=1), min_size=1))
def test_after_any_edits_the_cosines_are_those_of_tf_idf(edits):
    content, titles = Content(), [""] * ITEMS
    content.grow(ITEMS)
    for edit in edits:
        content.update(np.array(list(edit)), described(list(edit.values())))
        titles = [edit.get(key, title) for key, title in enumerate(titles)]
        if content.has_text:
            cosine(content.text, 0, 1)  # which keeps their lengths, until the next edit
    whole = described(titles).terms
    assert content.has_text == bool(len(whole.packed))
    if not content.has_text:
        return
    _, column, frequency = np.unique(whole.buckets, return_inverse=True, return_counts=True)
    dense = np.zeros((ITEMS, len(frequency)))
    dense[KEYS.repeat(whole.lengths), column] = whole.packed % 256
    dense *= np.log((np.count_nonzero(whole.lengths) + 1) / (frequency + 1)) + MIN_IDF
    dense /= np.linalg.norm(dense, axis=1, keepdims=True).clip(1e-9)
    expected = dense @ dense.T
    assert cosines(content.text, KEYS, KEYS) == pytest.approx(expected, abs=1e-4)
    assert [cosine(content.text, 0, key) for key in KEYS] == pytest.approx(expected[0], abs=1e-4)
    found, _ = search(content.text, KEYS[:1], np.ones(1, np.float32), 1000)
    assert sorted(found) == np.flatnonzero(expected[0]).tolist()


def test_a_search_within_its_budget_reads_the_rare_terms_first():
    titles = ["blue regency cup", "pink regency cup", *(["blue cup"] * 2 * MAX_POSTINGS)]
    found, means = search(described(titles).content.text, KEYS[:1], np.ones(1, np.float32), 50)
    assert len(found) <= 50
    assert found[np.argsort(-means)[:2]].tolist() == [0, 1]


def test_variants_follow_a_change_of_group():
    content = Descriptions(Terms.none(4), group_codes(["a", "b", "a", None])).content
    assert sorted(content.variants_of(np.array([0, 3]))) == [0, 2]
    content.update(np.array([2]), Descriptions(Terms.none(1), group_codes(["b"])))
    assert sorted(content.variants_of(np.array([1]))) == [1, 2]
