"""The `tenderhall market` commands, and `pause` and `resume`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import tenderhall
from tenderhall.cli.common import completion
from tenderhall.cli.common.arguments import PolicyName
from tenderhall.cli.common.help import Commands
from tenderhall.present.terminal import AsJson, show, show_json, show_result, show_table, waiting
from tenderhall_base.errors import Invalid
from tenderhall_base.money import dollars, exact_dollars

if TYPE_CHECKING:
    from tenderhall_base.wire.market import MarketReport
    from tenderhall_federation.market.replay import Replay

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
        project = f"{row.project} (trial)" if row.is_trial else row.project
        records.append([row.agent, row.model, row.lane, project, *shares, cost])
    if records:
        show_table(["agent", "model", "lane", "project", "first tries", "retries", "cost per run"], records)
    else:
        show("No work has been verified yet.")
    show()
    today = []
    for use in now.today:
        dollar_limit = "none" if use.limit_usd is None else f"${use.limit_usd:g}"
        token_limit = "none" if use.limit_tokens is None else f"{use.limit_tokens:,}"
        money = exact_dollars(use.spent_usd), f"${use.reserved_usd:.2f}", dollar_limit
        today.append([use.scope, *money, f"{use.spent_tokens:,}", f"{use.reserved_tokens:,}", token_limit])
    show_table(["today (UTC)", "spent", "reserved", "limit", "tokens", "reserved", "limit"], today)
    _show_spending(now)
    if now.paused:
        show("The hall is paused.")
    for agent in now.paused_agents:
        show(f"{agent} is paused.")
    return None


def _show_spending(now: "MarketReport") -> None:
    cost = now.landing_cost
    show(f"\nIn all: {exact_dollars(now.spent_usd)} and {now.spent_tokens:,} tokens.")
    if cost.trials_usd:
        show(f"Trials took {exact_dollars(cost.trials_usd)} of that, which the figures below leave out.")
    for count, state in ((now.closed, "closed"), (cost.landed, "landed")):
        each = f", {exact_dollars(cost.spent_usd / count)} each" if count else ""
        show(f"{exact_dollars(cost.spent_usd)} for {count:,} {state} tender(s){each}.")
    if alone := cost.dearest_alone:
        show(f"The dearest agent alone: about {exact_dollars(alone.usd_each)} for each landed tender.")
    show(cost.how_estimated)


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
    fleet: Annotated[
        str | None, Option(metavar="N-M", help="Draw this many agents for each order, such as 3-5 or 4.")
    ] = None,
    tenders: Annotated[int | None, Option(min=1, help="Draw this many tasks for each order.")] = None,
    trial: Annotated[int, Option(min=0, help="First try the agents on this many other tasks, and compare.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Run the award policy over known results, from no history. It needs no hall."""
    from tenderhall_federation.market.replay import replay as play
    from tenderhall_federation.market.replay_csv import read_tasks

    if not 0 <= false_pass <= 1:
        raise Invalid("--false-pass must be a share from 0 to 1, such as 0.1")
    sizes = None if fleet is None else _fleet_sizes(fleet)
    tasks = read_tasks(file)
    with waiting(f"Replaying {file.name}"):
        found = play(
            tasks,
            policy=policy,
            attempts=attempts,
            orders=orders,
            false_pass=false_pass,
            seed=seed,
            fleet=sizes,
            tenders=tenders,
            trial=trial,
        )
    return show_json(found) if as_json else _show_replay(found)


def _fleet_sizes(text: str) -> tuple[int, int]:
    sizes = re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", text.strip())
    fewest, most = (int(sizes[1]), int(sizes[2] or sizes[1])) if sizes else (0, 0)
    if not 0 < fewest <= most:
        raise Invalid("--fleet must be a number of agents or a rising range, such as 4 or 3-5")
    return fewest, most


def _show_replay(found: "Replay") -> None:
    trial, order = found.trial, found.best_order
    rows = {
        f"market ({found.policy}){', after a trial' if trial else ''}": found,
        **({f"market ({found.policy}), with no trial": trial.without} if trial else {}),
        "best fixed order": order,
        f"best single ({found.best_single.agent or 'of each draw'})": found.best_single,
        f"cheapest ({found.cheapest.agent or 'of each draw'})": found.cheapest,
        "random, with retries": found.random,
    }
    cells = ([name, f"{row.solved:.1%}", f"${row.cost_per_task:.3f}"] for name, row in rows.items())
    show_table(["", "solved", "cost per task"], cells)
    table = f"{found.tasks} tasks, {found.agents} agents"
    show(f"\n{table}, up to {found.attempts} attempts, mean of {found.orders} orders.")
    if not order.order:
        sizes = " to ".join(str(size) for size in sorted(set(found.fleet)))
        show(f"Each order draws {sizes} agent(s) and {found.tenders or 'all the'} tender(s).")
    show(f"Some agent solved {found.ceiling:.1%}. The market made {found.attempts_per_task:.2f} attempts a task.")
    names = f": {', then '.join(order.order)}" if order.order else ", for each draw"
    show(
        f"The best fixed order is known only in hindsight. It is the cheapest, of up to {order.longest} agent(s), that"
        f" solves as much as the market or comes closest{names}."
    )
    if trial:
        show(f"A trial of {trial.tasks} other task(s) cost {dollars(trial.cost_usd)}, which no row above includes.")
    if found.false_pass:
        show(f"The checker passed bad work on {found.wrongly_passed:.1%} of the tasks, which count as unsolved.")
        show("The fixed order's checker makes no such mistake.")
    if found.unknown_costs:
        show(f"{found.unknown_costs} unknown costs were charged at the agent's mean in that lane.")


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
