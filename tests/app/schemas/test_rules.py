from hypothesis import given
from hypothesis import strategies as st

from app.schemas.recommendations import Filters
from app.schemas.rules import Boost, Bound, Cap, Match

names, values = st.text("ab é", min_size=1), st.text("ab:1 é", min_size=1)


def test_each_rule_is_parsed_into_its_parts():
    filters = Filters(attribute=["url:a:b"], min=["price:1e1"], boost=["x:a:b:0.5"], cap=["x:2"])
    assert [*filters.attribute, *filters.min, *filters.boost, *filters.cap] == [
        Match("url", "a:b"),
        Bound("price", 10),
        Boost("x", "a:b", 0.5),
        Cap("x", 2),
    ]


@given(
    st.builds(Match, names, values),
    st.builds(Bound, names, st.floats(allow_nan=False, allow_infinity=False)),
    st.builds(Boost, names, values, st.floats(1e-6, 1e6)),
    st.builds(Cap, names, st.integers(1, 99)),
)
def test_filters_survive_being_stored_as_json(match, bound, boost, cap):
    filters = Filters(attribute=[match], max=[bound], boost=[boost], cap=[cap])
    assert Filters.model_validate_json(filters.model_dump_json()) == filters
