"""A look inside a test hall's MongoDB, with a service's own credentials."""

from contextlib import contextmanager

from pymongo import MongoClient


def mongo_url(hall, user):
    password, port = hall.home.secrets().mongo_passwords[user], hall.home.address().ports["mongodb"]
    return f"mongodb://{user}:{password}@127.0.0.1:{port}/?directConnection=true"


@contextmanager
def database(hall, service):
    with MongoClient(mongo_url(hall, service), w="majority") as client:
        yield client[f"tenderhall_{service}"]
