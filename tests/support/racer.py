"""A process that claims each tender as soon as all its rivals are ready to."""

import http.client
import json


def claim_each(port, token, tenders, barrier, results):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    for tender in tenders:
        barrier.wait(timeout=120)
        connection.request("POST", f"/tenders/{tender}/claim", json.dumps({"agent": ""}), headers)
        response = connection.getresponse()
        response.read()
        results.put((tender, token, response.status))
