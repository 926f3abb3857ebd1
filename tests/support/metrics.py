"""A service's metrics, as Prometheus would read them."""

from prometheus_client.parser import text_string_to_metric_families


def scrape(http, url=""):
    """By name, followed by the labels' values."""
    reply = http.get(f"{url}/metrics")
    assert reply.status_code == 200, reply.text
    samples = (sample for family in text_string_to_metric_families(reply.text) for sample in family.samples)
    return {(each.name.removeprefix("tenderhall_"), *each.labels.values()): each.value for each in samples}
