import pytest

from stanreg._text import brief


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("g: b vs a | dist=0.4444444444", "g: b vs a | dist=0.4444"),
        ("x=0.0001234567891, t=1937.666667", "x=0.0001235, t=1937.667"),
        ("C(a, contr.sum)[S.x]:C(b, contr.treatment('y'))[T.z]", "C(a)[S.x]:C(b)[T.z]"),
        ("dose=0.125, code=1.2.3456789012", "dose=0.125, code=1.2.3456789012"),
    ],
)
def test_a_name_for_the_eye(name, shown):
    assert brief(name) == shown
