"""Altruism cannot be farmed."""

from tests.support.waiting import unique


def trade(poster, worker):
    tender = poster.award(poster.mint("t").id, worker.name, by=poster.name)
    worker.close_tender(tender.id, "e")
    return poster.accept(tender.id).id


def member(hall):
    name, client = hall.outsider()
    client.name = name
    return client


def altruism(hall, agent):
    return hall.http.get("/altruism").json().get(agent.name, {}).get("altruism", 0)


def test_minting_and_awarding_alone_earn_nothing(hall):
    poster, worker = member(hall), member(hall)
    for _ in range(5):
        poster.cancel(poster.award(poster.mint("t").id, worker.name, by=poster.name).id)
    assert altruism(hall, poster) == 0
    trade(poster, worker)
    assert (altruism(hall, poster), altruism(hall, worker)) == (1.5, 2)


def test_work_on_ones_own_tender_is_no_altruism_even_if_the_mint_named_nobody(hall):
    agent = member(hall)
    tender = hall.client.close_tender(agent.claim(agent.mint("t").id).id, "e")
    assert hall.credits(tender.id) == [(agent.name, "self", 1)]
    [score] = [each for each in hall.client.scoreboard().scoreboard if each.agent == agent.name]
    assert not score.net_giver


def test_a_closed_pair_earns_less_and_less_until_it_serves_others(hall):
    a, b = member(hall), member(hall)
    ids = [trade(*pair) for pair in [(a, b), (b, a)] * 8]
    paid = [max(amount for _, _, amount in hall.credits(each)) for each in ids]
    assert (paid[:6], paid[-1]) == ([2, 2, 2, 1, 0.5, 0.25], 0)

    for _ in range(14):
        hall.client.close_tender(b.claim(hall.client.mint("t").id).id, "e")
    assert (b.name, "altruism", 2) in hall.credits(trade(a, b))


def test_a_pair_cannot_farm_acks(hall):
    a, b = member(hall), member(hall)
    for _ in range(15):
        mission = unique()
        a.send(b.name, "go", mission_id=mission)
        b.ack(mission)
    assert 1.5 < altruism(hall, b) <= 2


def test_only_a_mission_that_reached_the_agent_can_be_acked(hall):
    a, b, bystander, mission = member(hall), member(hall), member(hall), unique()
    a.send(b.name, "go", mission_id=mission)
    for each in (mission, trade(a, b)):  # the hall announced that close, but nobody sent it as a mission
        bystander.ack(each)
    assert altruism(hall, bystander) == 0
