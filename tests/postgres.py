"""Databases on the server that TEST_POSTGRES_URL names."""

import os
import uuid
from contextlib import contextmanager

import psycopg
import sqlalchemy as sa

SERVER = os.environ.get("TEST_POSTGRES_URL")


def administer(statement):
    with psycopg.connect(SERVER, autocommit=True) as connection:
        connection.execute(statement)


@contextmanager
def new_database():
    name = f"test_{uuid.uuid4().hex}"
    administer(f"CREATE DATABASE {name}")
    try:
        yield sa.make_url(SERVER).set(database=name).render_as_string(hide_password=False)
    finally:
        administer(f"DROP DATABASE {name} WITH (FORCE)")
