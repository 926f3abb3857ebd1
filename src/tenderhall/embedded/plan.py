"""Everything that the parts of a hall need to know. It reaches them on stdin, where no other process can read it."""

import socket
from pathlib import Path

from pydantic import BaseModel

from tenderhall.embedded.mongod import Mongod, database_of
from tenderhall.home import Address, Secrets
from tenderhall.settings import Settings
from tenderhall_agents.config import Config as RunnerConfig
from tenderhall_federation.config import Config as FederationConfig
from tenderhall_federation.config import Rules
from tenderhall_provenance.config import Config as ProvenanceConfig


class Plan(BaseModel):
    home: Path
    address: Address
    mongod: Mongod | None
    federation: FederationConfig
    provenance: ProvenanceConfig
    runner: RunnerConfig


def rules_from(settings: Settings) -> Rules:
    return Rules(
        policy=settings.award_policy,
        lane_policies=settings.lane_policies,
        daily_usd=settings.daily_budget_usd,
        daily_tokens=settings.daily_budget_tokens,
        approval_usd=settings.approval_threshold_usd,
        delegation_usd=settings.sub_tender_budget_usd,
        max_depth=settings.sub_tender_depth,
        breaker_failures=settings.breaker_failures,
        claim_seconds=settings.claim_timeout,
        request_seconds=settings.request_timeout,
    )


def make_plan(settings: Settings, secrets: Secrets, address: Address, mongod_program: Path | None) -> Plan:
    home = settings.home
    mongod = None
    if mongod_program:
        folder = home.path / "data" / "mongodb"
        mongod = Mongod(mongod_program, folder, address.ports["mongodb"], secrets.mongo_key, secrets.mongo_passwords)
    # The runner is told the operator's token only so that it can blank it out of what agents print.
    environment = {**settings.environment, "FEDERATION_TOKEN": address.token}
    environment.pop("MONGO_URL", None)
    return Plan(
        home=home.path,
        address=address,
        mongod=mongod,
        federation=FederationConfig(
            hall=secrets.hall,
            host=address.host,
            port=address.ports["federation"],
            mongo_url=mongod.url("federation") if mongod else settings.mongo_url,
            database=database_of("federation"),
            tokens={"operator": address.token, "runner": secrets.runner_token, "reader": secrets.provenance_token},
            provenance_url=address.url("provenance"),
            open_reads=settings.open_reads,
            cors_origins=settings.cors_origins,
            lease_seconds=settings.lease_seconds,
            dispatch_timeout=settings.dispatch_timeout,
            rules=rules_from(settings),
        ),
        provenance=ProvenanceConfig(
            hall=secrets.hall,
            host=address.host,
            port=address.ports["provenance"],
            mongo_url=mongod.url("provenance") if mongod else settings.mongo_url,
            database=database_of("provenance"),
            federation_url=address.url("federation"),
            token=secrets.provenance_token,
            open_reads=settings.open_reads,
        ),
        runner=RunnerConfig(
            name=socket.gethostname(),
            federation_url=address.url("federation"),
            token=secrets.runner_token,
            agents=home.agents,
            work=home.work,
            spool=home.path / "spool",
            kept=home.path / "kept",
            max_runs=settings.max_runs,
            check_timeout=settings.check_timeout,
            shared_variables=settings.run_env,
            environment=environment,
        ),
    )
