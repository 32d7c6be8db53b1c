"""A PostgreSQL server of the tests' own, on a free loopback port."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest

from tests.servers import free_port


class Postgres:
    def __enter__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
        if found[-1] is None:
            (pytest.fail if os.environ.get("FEWSIGHT_TEST_STRICT") else pytest.skip)("PostgreSQL is absent")
        self._bin, self._port = Path(found[-1]).parent, free_port()
        # PostgreSQL refuses to run as root, and its user cannot enter pytest's temporary folders.
        self._user = "postgres" if os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="fewsight-postgres-"))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k '' -c fsync=off"
        self._run("pg_ctl", "start", "--options", options, "--log", self._folder / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "--mode=fast")

    def new_database(self):
        """The URL of an empty schema, which is much quicker to make than a database."""
        url, name = f"postgresql://tests@127.0.0.1:{self._port}/postgres", f"test_{uuid.uuid4().hex}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name}"

    def _run(self, program, *arguments):
        command = [self._bin / program, "--pgdata", self._folder / "data", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
