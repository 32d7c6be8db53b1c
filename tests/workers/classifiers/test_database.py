import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from models.errors import InvalidInput, Unavailable
from tests.workers.classifiers.stock import FIXTURES, edit, everything, row_counts, save
from workers.classifiers.archive import import_classifier
from workers.classifiers.storage import tables
from workers.classifiers.storage.database import (
    FILE_NAME,
    VERSION_TABLE,
    Database,
    database_url,
    open_database,
)
from workers.classifiers.storage.reading import Reader
from workers.settings import SHARED, Settings

PRELUDE = """
import sys, time
import alembic.command
from tests.workers.classifiers.stock import content, edit, save
from workers.classifiers.storage.database import open_database
from workers.classifiers.storage.reading import Reader
from workers.settings import Settings

settings = Settings(home=sys.argv[1], database_url=sys.argv[2] or None)
"""


def start(settings, script, *arguments):
    command = [sys.executable, "-c", PRELUDE + script, settings.home, settings.database_url or "", *arguments]
    root = Path(__file__).parents[3]
    return subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def test_the_migrations_build_the_schema_that_the_code_uses(reader):
    with reader.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []


def test_processes_that_start_together_migrate_once_and_lose_no_edit(empty):
    script = """
print(flush=True)
sys.stdin.readline()
reader = Reader(settings, "me")
shared = save(reader, 0, request_key="the same request")
for seed in range(10):
    with edit(reader, shared) as change:
        change.add_examples([content(change.classes()[0].id, seed)])
"""
    with ExitStack() as stack:
        processes = [stack.enter_context(start(empty, script)) for _ in range(3)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.close()
    assert [process.returncode for process in processes] == [0, 0, 0]
    reader = Reader(empty, "me")
    (classifier,), _ = reader.page(10, None)
    assert (classifier.example_count, classifier.revision, row_counts(reader)["images"]) == (30, 31, 30)


def test_a_kill_keeps_the_acknowledged_edit_and_nothing_of_the_unfinished_one(empty, reader):
    script = """
reader = Reader(settings, "me")
with edit(reader, sys.argv[3]) as change:
    change.add_examples([content(change.classes()[0].id, 100)])
with edit(reader, sys.argv[3]) as change:
    # More than SQLite's page cache holds, so that the file itself is half changed.
    change.add_examples(content(change.classes()[0].id, 101)._replace(image=bytes(10**6)) for _ in range(5))
    change.remove_class("odd")
    print(flush=True)
    time.sleep(600)
"""
    classifier_id = save(reader, 2)
    with start(empty, script, classifier_id) as process:
        assert process.stdout.readline() == "\n"
        process.kill()
    assert [example.name for example in reader.snapshot(classifier_id).examples] == [
        "0.png",
        "1.png",
        "100.png",
    ]
    with edit(reader, classifier_id) as change:
        assert change.classifier.revision == 3


def test_a_database_from_a_newer_release_is_refused_and_left_alone(empty, reader):
    classifier_id = save(reader)
    with reader.database.writing() as connection:
        connection.exec_driver_sql(f"UPDATE {VERSION_TABLE} SET version_num = '999'")
    with pytest.raises(Unavailable, match="newer Fewsight"):
        Database(database_url(empty))
    assert reader.classifier(classifier_id).example_count == 4


def test_the_first_schema_still_opens_and_holds_what_the_first_archive_does(settings):
    shutil.copy(FIXTURES / "schema-1.sqlite", settings.home / FILE_NAME)
    reader = Reader(settings, SHARED)
    (old,), _ = reader.page(10, None)
    with (FIXTURES / "archive-1.zip").open("rb") as file:
        imported = import_classifier(reader, file)
    assert old.example_count == 7
    assert everything(reader, old.id) == everything(reader, imported.id)


def test_postgres_being_down_is_a_clear_error_and_its_return_needs_no_restart(postgres, tmp_path):
    url = postgres.new_database().replace("tests@", "tests:secret@")
    reader = Reader(Settings(home=tmp_path, database_url=url), "me")
    classifier_id = save(reader)
    postgres.stop()
    try:
        with pytest.raises(Unavailable, match="FEWSIGHT_DATABASE_URL") as raised:
            reader.classifier(classifier_id)
    finally:
        postgres.start()
    assert "secret" not in raised.value.detail
    assert reader.classifier(classifier_id).name == "numbers"


def test_a_damaged_sqlite_file_is_a_clear_error_and_is_not_overwritten(settings):
    (settings.home / FILE_NAME).write_bytes(b"not a database" * 100)
    with pytest.raises(Unavailable, match="cannot be used now"):
        open_database(settings)
    assert (settings.home / FILE_NAME).read_bytes() == b"not a database" * 100


@pytest.mark.parametrize(
    "url", ["mysql://me:secret@localhost/db", "secret", "sqlite://", "sqlite:///:memory:"]
)
def test_a_url_of_no_lasting_supported_database_is_refused_without_repeating_it(url):
    with pytest.raises(InvalidInput, match="FEWSIGHT_DATABASE_URL must be") as raised:
        database_url(Settings(database_url=url))
    assert "secret" not in raised.value.detail
