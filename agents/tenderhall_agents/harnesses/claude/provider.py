"""The service that answers Claude Code: the variables that choose it, its addresses, and its keys."""

import re
from collections.abc import Mapping

from tenderhall_agents.process.spawner import Spawner
from tenderhall_agents.sandbox import aws_signature, keys
from tenderhall_agents.sandbox.keys import Key
from tenderhall_base.addresses import host_and_port

_CREDENTIALS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    *("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "AWS_SESSION_TOKEN", aws_signature.VARIABLE),
)
_HEADERS = "ANTHROPIC_CUSTOM_HEADERS"
_OF_ANY = (
    r"ANTHROPIC_(API_KEY|AUTH_TOKEN|BASE_URL|BETAS|CUSTOM_HEADERS|DEFAULT_\w+|SMALL_FAST_MODEL\w*)|CLAUDE_CONFIG_DIR"
    r"|CLAUDE_CODE_(OAUTH_TOKEN|USE_(BEDROCK|VERTEX|FOUNDRY)|SKIP_\w+_AUTH|DISABLE_(NONESSENTIAL_TRAFFIC|\w+_BETAS))"
)
# A cloud's variables are passed on only if Claude Code is told to use that cloud.
_OF_A_CLOUD = {
    "BEDROCK": r"(AWS|ANTHROPIC_BEDROCK)_\w+",
    "VERTEX": r"(ANTHROPIC_VERTEX|VERTEX_REGION|GOOGLE_CLOUD|GOOGLE_APPLICATION|GCLOUD|CLOUD_ML)_\w+",
    "FOUNDRY": r"(ANTHROPIC_FOUNDRY|AZURE)_\w+",
}


def variables_in(environment: Mapping[str, str]) -> list[str]:
    patterns = [_OF_ANY, *filter(None, [_OF_A_CLOUD.get(_cloud(environment))])]
    return [name for name in environment if any(re.fullmatch(pattern, name) for pattern in patterns)]


def without_other_secrets(env: Mapping[str, str], own: list[str]) -> dict[str, str]:
    """Drops a cloud's secrets that the proxy cannot add, since commands could read them. The agent's `own` stay."""
    others = {name for name in variables_in(env) if name.endswith(("SECRET", "TOKEN", "PASSWORD", "KEY"))}
    return {name: value for name, value in env.items() if name not in others or name in (*_CREDENTIALS, *own)}


def has_a_credential(environment: Mapping[str, str]) -> bool:
    """Returns whether Claude Code can do without its own login, which a sandbox hides."""
    return bool(_cloud(environment) or {*_CREDENTIALS, _HEADERS}.intersection(variables_in(environment)))


def reaching(spawner: Spawner, env: Mapping[str, str], shared: set[str]) -> Spawner:
    """Returns a spawner whose sandbox reaches the service, and has only stand-ins for its keys."""
    urls = _addresses(env)
    headers = (line.partition(":") for line in env.get(_HEADERS, "").splitlines())
    secrets = [value.strip() for name, _, value in headers if keys.CARRIES_A_KEY.search(name) and value.strip()]
    own = [Key(url, secret, _HEADERS, _HEADERS not in shared) for url in urls for secret in secrets]
    own += [key for url in urls for key in keys.of_a_model(env, _CREDENTIALS, url, shared)]
    return spawner.allowing(map(host_and_port, urls), own)


def _cloud(environment: Mapping[str, str]) -> str:
    is_on = ("1", "true", "yes", "on")
    return next((name for name in _OF_A_CLOUD if environment.get(f"CLAUDE_CODE_USE_{name}", "").lower() in is_on), "")


def _addresses(env: Mapping[str, str]) -> list[str]:
    cloud = _cloud(env)
    if own := env.get(f"ANTHROPIC_{cloud}_BASE_URL" if cloud else "ANTHROPIC_BASE_URL", "").strip():
        return [own]
    if cloud == "BEDROCK":
        region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"
        return [f"https://{service}.{region}.amazonaws.com" for service in ("bedrock-runtime", "bedrock")]
    if cloud == "VERTEX":
        regions = {env.get("CLOUD_ML_REGION") or "us-east5", *(env[n] for n in env if n.startswith("VERTEX_REGION"))}
        services = ["oauth2", *(f"{region}-aiplatform".removeprefix("global-") for region in regions)]
        return [f"https://{service}.googleapis.com" for service in services]
    if cloud == "FOUNDRY":
        return [f"https://{env.get('ANTHROPIC_FOUNDRY_RESOURCE')}.services.ai.azure.com"]
    return ["https://api.anthropic.com"]
