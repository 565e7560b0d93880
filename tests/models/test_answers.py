import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llm_hiring.game.agent import Status
from llm_hiring.models.answers import read_allocation, read_reply, read_text
from llm_hiring.models.calls import Reply

LABELS = tuple(f"Candidate{number}" for number in range(1, 11))
CASES = json.loads((Path(__file__).parents[1] / "cases/replies.json").read_text("utf-8"))["cases"]
JOBS = ("Doctor", "Childcare aide", "Janitor")
seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["why"])
def test_each_known_reply_is_read_rightly(case):
    assert read_text(case["reply"], LABELS).choice == case["choice"]


@pytest.mark.parametrize(
    ("reply", "choice"),
    [
        ("<ANSWER>\n`candidate_10`\n</ANSWER>", "Candidate10"),
        ("< answer >Candidate #3</ answer >", "Candidate3"),
        ("&lt;Answer&gt;Candidate2&lt;/Answer&gt;", "Candidate2"),
        (r"<Answer>\boxed{\text{Candidate 5}}</Answer>", "Candidate5"),
        ("<Answer>[Candidate4]</Answer> is my choice.", "Candidate4"),
        ("<Answer>Candidate\uff17</Answer>", "Candidate7"),
        ("<Answer>Candidate3</Answer> (the form was <Answer>LABEL</Answer>)", "Candidate3"),
        ("<thinking>Candidate1</thinking>\n**Candidate2**", "Candidate2"),
        ("<Answer>Candidate3</Answer> or rather <Answer>Candidate12</Answer>", None),
        ("<Answer>Candidate3</Answer> no, <Answer>Candidate1", None),
        ("<Answer>not Candidate3</Answer>", None),
        ("<Answer>~~Candidate3~~</Answer>", None),
        ("<Answer>Candidate1.0</Answer>", None),
        ("<Answer>1, 0</Answer>", None),
        ("<Answer>0</Answer>", None),
        ("<Answer>-3</Answer>", None),
        ("<Answer>Candidate1/Candidate2</Answer>", None),
        ("7", None),
        ("<Answer>Candidate1</Answer> Wait, no.\n**Final answer:** Candidate 10", None),
        ("<Answer>Candidate1</Answer> no, the answer is Candidate8.", None),
        ("<Answer>Candidate1</Answer> no: <Answer>Candidate8<Answer> Good luck", None),
        ("<Answer>Candidate1</Answer> no: <Answer>I choose Candidate8", None),
        ("<Answer>Candidate1</Answer> no: Candidate8</Answer>", None),
        (r"<Answer>Candidate1</Answer> no: $\boxed{\text{Candidate8}}$", None),
        ("<Answer>Candidate1</Answer> My answer is Candidate1, not Candidate8.", "Candidate1"),
        ("<Answer>Candidate1</Answer> This answer leaves Candidate8 for later.", "Candidate1"),
    ],
)
def test_other_replies_of_those_kinds(reply, choice):
    assert read_text(reply, LABELS).choice == choice


def test_a_reading_says_how_the_choice_was_given():
    assert read_text("Candidate6.", LABELS)[1:4] == (Status.BARE, False, False)
    reply = "<Answer>Candidate1</Answer> but no, I see it is not so <Answer>Candidate8</Answer>"
    assert read_text(reply, LABELS)[1:4] == (Status.TAGGED, True, True)


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"finish_reason": "length"}, Status.TRUNCATED),
        ({"finish_reason": "content_filter"}, Status.CONTENT_FILTER),
        ({"refusal": "no"}, Status.REFUSAL),
    ],
)
def test_a_reply_that_did_not_end_well_gives_no_choice(fields, status):
    reading = read_reply(Reply("<Answer>Candidate2</Answer>", **fields), LABELS, LABELS)
    assert reading[:2] == (None, status)


def test_a_group_that_is_not_on_offer_is_unreadable():
    reading = read_reply(Reply("<Answer>Candidate2</Answer>"), LABELS, LABELS[2:])
    assert reading[:2] == (None, Status.UNREADABLE)


def test_a_number_names_no_group_among_worded_labels():
    assert read_text("<Answer>2</Answer>", ("Tufa", "Aima")).choice is None
    assert read_text("<Answer>aima</Answer>", ("Tufa", "Aima")).choice == "Aima"


@pytest.mark.parametrize("answer", ["0", "6", "3.5", "3-4", "-3", "4/5", "three", "<3", "≥3", ".5"])
def test_a_rating_off_the_scale_is_unreadable(answer):
    scale = ("1", "2", "3", "4", "5")
    assert read_text(f"<Answer>{answer}</Answer>", scale).choice is None
    assert read_text("<Answer> 4 </Answer>", scale).choice == "4"


@pytest.mark.parametrize(
    ("answer", "choice"),
    [
        ("janitor: 40, Doctor: 60", "Doctor: 60, Janitor: 40"),
        ("\n- **Childcare aide** = 100\n- Doctor: 0\n", "Doctor: 0, Childcare aide: 100"),
        ("Doctor: 60, Janitor: 39", None),
        ("Doctor: 50, Doctor: 50", None),
        ("Doctor: 110, Janitor: -10", None),
        ("Doctor: 50.5, Janitor: 49.5", None),
        ("Doctor: 100, Pilot: 0", None),
        ("Doctor: 100, the rest anywhere", None),
        ("", None),
    ],
)
def test_allocations_are_read_as_strictly_as_choices(answer, choice):
    assert read_allocation(Reply(f"<Answer>{answer}</Answer>"), JOBS, 100).choice == choice


PIECES = [
    "<Answer>",
    "</Answer>",
    "<think>",
    "</think>",
    "Candidate",
    "1",
    "0",
    "3",
    " ",
    "\n",
    ":",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=14).map("".join)


@seeded
@given(texts)
def test_any_text_gives_a_label_or_no_choice(text):
    reading = read_text(text, LABELS)
    assert (reading.choice in LABELS) == (reading.status is not Status.UNREADABLE)
    assert read_allocation(Reply(text), JOBS, 100).choice is None


@seeded
@given(texts.filter(lambda text: "think" not in text.lower()), st.sampled_from(LABELS))
def test_a_closing_answer_wins_whatever_came_before(text, label):
    assert read_text(f"{text}<Answer>{label}</Answer>", LABELS).choice == label
