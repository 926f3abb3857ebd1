"""AWS's Signature Version 4. A request to Bedrock is signed with a stand-in inside, and again with the key outside."""

import hashlib
import hmac
import re
from urllib.parse import quote

VARIABLE = "AWS_SECRET_ACCESS_KEY"

_SIGNED = re.compile(
    r"(AWS4-HMAC-SHA256) Credential=[^/]+/([^,]+/bedrock/aws4_request), ?SignedHeaders=([^,]+), ?Signature="
)


def renewed(secret: str, method: str, target: str, headers: list[tuple[str, str]]) -> list[tuple[str, str]]:
    given = dict(headers)
    if not (signed := _SIGNED.match(given.get("authorization", ""))):
        return headers
    algorithm, scope, names = signed.groups()
    path, _, query = target.partition("?")
    listed = "".join(f"{name}:{' '.join(given.get(name, '').split())}\n" for name in names.split(";"))
    body = given.get("x-amz-content-sha256") or hashlib.sha256().hexdigest()
    request = "\n".join([method, quote(path), "&".join(sorted(query.split("&"))), listed, names, body])
    text = "\n".join([algorithm, given.get("x-amz-date", ""), scope, hashlib.sha256(request.encode()).hexdigest()])
    signature = f"AWS4{secret}".encode()
    for part in (*scope.split("/"), text):
        signature = hmac.digest(signature, part.encode(), "sha256")
    return [(name, signed[0] + signature.hex() if name == "authorization" else value) for name, value in headers]
