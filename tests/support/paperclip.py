"""The few routes of Paperclip that the hall calls, with the statuses and fields of the real server."""

import json
import uuid
from http.server import BaseHTTPRequestHandler

from tests.support import loopback

COMPANY, KEY, INVITE, CLAIM = "company-1", "key-for-tests", "invite-for-tests", "claim-for-the-tests"


class Paperclip(loopback.Mock):
    def __init__(self):
        super().__init__(_Handler)
        self.agents, self.join, self.join_state = [], None, "pending_approval"

    def answer(self, route, body, token):
        if route == "GET /api/health":
            return 200, {"status": "ok"}
        if route == f"POST /api/invites/{INVITE}/accept" and not self.join:
            self.join = body
            return 202, {"id": "join-1", "companyId": COMPANY, "status": self.join_state, "claimSecret": CLAIM}
        if route == "POST /api/join-requests/join-1/claim-api-key":
            return self._claim(body)
        if "/invites/" in route:
            return 404, {"error": "Invite not found"}
        if token != f"Bearer {KEY}":
            return 401, {"error": "Unauthorized"}
        if route == f"GET /api/companies/{COMPANY}/agents":
            return 200, self.agents
        if route == f"POST /api/companies/{COMPANY}/agent-hires":
            self.agents.append({**body, "id": str(uuid.uuid4()), "status": "idle"})
            return 201, {"agent": self.agents[-1], "approval": None}
        return 404, {"error": "API route not found"}

    def _claim(self, body):
        if self.join_state == "pending_approval":
            return 409, {"error": "Join request must be approved before key claim"}
        if body != {"claimSecret": CLAIM}:
            return 403, {"error": "Invalid claim secret"}
        if self.join_state == "claimed":
            return 409, {"error": "Claim secret already used"}
        self.join_state = "claimed"
        return 201, {"keyId": "key-1", "token": KEY, "agentId": "agent-1"}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "null")
        status, reply = self.server.answer(f"{self.command} {self.path}", body, self.headers["authorization"])
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def do_POST(self):
        self.do_GET()
