import pytest

from llm_hiring import InputError, Study


def sizes(study):
    return {(c.settings.labels, c.settings.groups) for c in study.conditions}


def test_labels_set_the_number_of_groups():
    implied = Study(agent="thompson", labels="Greg,Emily,Jamal")
    stated = Study(agent="thompson", labels="Greg,Emily,Jamal", groups=3)
    assert sizes(implied) == {("Greg,Emily,Jamal", 3)}
    assert implied.to_dict() == stated.to_dict()


@pytest.mark.parametrize("market", ["hiring", "toma"])
def test_each_list_of_labels_has_its_own_number_also_when_stored(market):
    study = Study(agent="thompson", market=market, labels=["A,B", "A,B,C"])
    assert sizes(study) == sizes(Study(**study.to_dict())) == {("A,B", 2), ("A,B,C", 3)}


def test_labels_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="labels: 3 for 4 groups"):
        Study(agent="thompson", labels="A,B,C", groups=4)
    with pytest.raises(InputError, match="labels: give at least two"):
        Study(agent="thompson", labels="A B C")
