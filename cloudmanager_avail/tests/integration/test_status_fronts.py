"""The API beside the commands and the metrics, in a simulated story."""

from tools.campaign import status
from tools.campaign.fronts import Fronts


def test_the_api_agrees_with_the_commands_through_a_story(stack):
    outcome = status.agreement(0, Fronts(stack, with_api=True))
    assert outcome.faults == []
    assert outcome.counts["protected states", "all"]


def test_an_api_that_answers_otherwise_is_caught(stack, monkeypatch):
    fronts = Fronts(stack, with_api=True)
    get = fronts._get
    monkeypatch.setattr(
        fronts, "_get", lambda name: get(name) if name == "status" else []
    )
    assert status.agreement(0, fronts).faults == [
        "it is not so that the API's hosts are the command's"
    ]
