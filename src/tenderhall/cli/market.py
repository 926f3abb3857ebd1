"""The `tenderhall market` commands, and `pause` and `resume`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tenderhall
from tenderhall.cli.common import completion
from tenderhall.cli.common.arguments import PolicyName
from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show, show_json, show_result, show_table, waiting
from tenderhall_base.errors import Invalid
from tenderhall_base.money import exact_dollars

commands = Commands("See what the market has learnt and spent, or replay it on a table.")
top_level = Commands()


def _share(wins: int, tries: int) -> str:
    return f"{wins} of {tries} ({wins / tries:.0%})" if tries else ""


@commands.command()
def report(as_json: AsJson = False) -> None:
    """Show each agent's verified record, and what the hall has spent."""
    now = tenderhall.Client().market()
    if as_json:
        return show_json(now)
    records = []
    for row in now.records:
        shares = _share(row.first_wins, row.first_tries), _share(row.retry_wins, row.retries)
        cost = "" if row.cost_per_run is None else exact_dollars(row.cost_per_run)
        records.append([row.agent, row.model, row.lane, *shares, cost])
    if records:
        show_table(["agent", "model", "lane", "first tries", "retries", "cost per run"], records)
    else:
        show("No work has been verified yet.")
    show()
    today = []
    for use in now.today:
        dollar_limit = "none" if use.limit_usd is None else f"${use.limit_usd:g}"
        token_limit = "none" if use.limit_tokens is None else f"{use.limit_tokens:,}"
        dollars = exact_dollars(use.spent_usd), f"${use.reserved_usd:.2f}", dollar_limit
        today.append([use.scope, *dollars, f"{use.spent_tokens:,}", f"{use.reserved_tokens:,}", token_limit])
    show_table(["today (UTC)", "spent", "reserved", "limit", "tokens", "reserved", "limit"], today)
    each = f", {exact_dollars(now.spent_usd / now.closed)} each" if now.closed else ""
    spent = f"{exact_dollars(now.spent_usd)} and {now.spent_tokens:,} tokens"
    show(f"\nIn all: {spent} for {now.closed} closed tender(s){each}.")
    if now.paused:
        show("The hall is paused.")
    for agent in now.paused_agents:
        show(f"{agent} is paused.")
    return None


@commands.command()
def replay(
    file: Annotated[Path, Argument(help="A CSV file of task_id,lane,model,resolved,cost_usd.")],
    attempts: Annotated[int, Option(min=1, max=20, help="How many attempts each task gets.")] = 3,
    orders: Annotated[int, Option(min=1, help="How many shuffles of the tasks to average over.")] = 20,
    policy: Annotated[
        PolicyName, Option(case_sensitive=False, help="How cost is weighed against success.")
    ] = "balanced",
    false_pass: Annotated[float, Option(metavar="RATE", help="The share of bad work that the checker passes.")] = 0,
    seed: Annotated[int, Option(help="The same seed gives the same result.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Run the award policy over known results, from no history. It needs no hall."""
    from tenderhall_federation.market.replay import replay as play
    from tenderhall_federation.market.replay_csv import read_tasks

    if not 0 <= false_pass <= 1:
        raise Invalid("--false-pass must be a share from 0 to 1, such as 0.1")
    tasks = read_tasks(file)
    with waiting(f"Replaying {file.name}"):
        found = play(tasks, policy=policy, attempts=attempts, orders=orders, false_pass=false_pass, seed=seed)
    if as_json:
        return show_json(found)
    rows = {
        f"market ({policy})": found,
        f"best single ({found.best_single.agent})": found.best_single,
        f"cheapest ({found.cheapest.agent})": found.cheapest,
        "random, with retries": found.random,
    }
    cells = ([name, f"{row.solved:.1%}", f"${row.cost_per_task:.3f}"] for name, row in rows.items())
    show_table(["", "solved", "cost per task"], cells)
    show(f"\n{found.tasks} tasks, {found.agents} agents, up to {attempts} attempts, mean of {orders} orders.")
    show(f"Some agent solved {found.ceiling:.1%}. The market made {found.attempts_per_task:.2f} attempts a task.")
    if false_pass:
        show(f"The checker passed bad work on {found.wrongly_passed:.1%} of the tasks, which count as unsolved.")
    if found.unknown_costs:
        show(f"{found.unknown_costs} unknown costs were charged at the agent's mean in that lane.")
    return None


@top_level.command()
def pause(
    drain: Annotated[bool, Option("--drain", help="Let the runs that have started finish.")] = False,
    as_json: AsJson = False,
) -> None:
    """Suspend all work, also across a restart. After `resume`, each run goes on where it stopped."""
    paused = tenderhall.Client().pause(drain=drain)
    stopped = f" Suspended the runs of {', '.join(paused.stopped)}." if paused.stopped else ""
    show_result(as_json, paused, f"The hall is paused.{stopped}")


@top_level.command()
def resume(
    agent: Annotated[
        str, Argument(autocompletion=completion.agents, help="Only this agent's breaker, or this parked account.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """End the hall's pause, reset every breaker, and try parked accounts again now."""
    resumed = tenderhall.Client().resume(agent)
    names = (["the hall"] if resumed.was_paused else []) + resumed.agents + resumed.accounts
    show_result(as_json, resumed, f"Resumed {', '.join(names)}." if names else "Nothing was paused or parked.")
