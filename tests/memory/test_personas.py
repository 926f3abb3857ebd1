from tests.support.council import convene, turns_of
from tests.support.waiting import unique


def test_a_persona_remembers_what_it_said_and_no_other_does(hall):
    parrot = hall.add_agent("echo 'Compilers need tests.'")
    first = convene(hall, "ask", "Should we write a compiler?", members=["creative"], model=parrot, channel=unique())
    later = convene(
        hall, "ask", "Who would maintain the compiler?", members=["critic", "creative"], model=parrot, channel=unique()
    )
    critic, creative = (turn["prompt"] for turn in turns_of(hall, later["id"]))
    memory = f'In {first["id"]}, on "Should we write a compiler?", I said: Compilers need tests.'
    assert (memory in creative, memory in critic, later["notes"]) == (True, False, [])
