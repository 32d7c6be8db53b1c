import os
import queue
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from PIL import Image

from models.errors import FewsightError, LimitExceeded, Overloaded, Unavailable
from tests.photos import noise, saved
from tests.servers import wait_until
from workers.jobs.records import Job
from workers.jobs.stores.local_store import LocalStore
from workers.jobs.stores.redis_store import RedisStore
from workers.schemas.embed import EmbedRequest
from workers.uploads import Upload

MB = 2**20


def with_images(*images):
    upload = Upload()
    return EmbedRequest(images=[{"sha256": upload.add(image)} for image in images]), upload


def bitmap(megabytes):
    return saved(Image.frombytes("L", (1024, 1024 * megabytes), os.urandom(megabytes * MB)), "BMP")


def test_of_many_workers_that_claim_a_job_at_once_exactly_one_gets_it(store, new_job):
    job = new_job()
    assert store.swap(None, job)
    assert not store.swap(None, job)

    def claim(name):
        return store.update(job.id, lambda job: job.claimed(name, name)).held_by(name)

    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(claim, "abcdefgh")) == 1


@pytest.mark.parametrize("size", [0, 4 * MB - 1, 4 * MB, 8 * MB + 1])
def test_a_stored_part_of_any_size_comes_back_whole(store, new_job, size):
    job, data = new_job(), os.urandom(size)
    store.put(job, "bundle", [("before", b"1"), ("part", data), ("after", b"2")])
    assert [store.read(job, "bundle", part) for part in ("before", "part", "after")] == [b"1", data, b"2"]
    assert store.read(job, "bundle", "other") is None


@pytest.mark.parametrize("kept", [True, False])
def test_a_worker_sees_the_request_its_images_and_why_others_were_rejected(store, new_job, kept):
    job, (request, upload) = new_job(kept=kept), with_images(noise(1), b"not an image")
    store.put_input(job, request, upload)
    given = store.input(job)
    assert given.request == request
    assert given.request.model_fields_set == {"images"}
    assert given.read_image(request.images[0].sha256) == noise(1)
    for digest, code in [(request.images[1].sha256, "unreadable_image"), ("0" * 64, "unknown_sha256")]:
        with pytest.raises(FewsightError) as raised:
            given.read_image(digest)
        assert raised.value.code == code


def test_an_ended_job_is_announced_and_its_images_are_dropped(store, new_job):
    news, job, (request, upload) = queue.Queue(), new_job(), with_images(noise(1))
    store.watch(news.put)
    if isinstance(store, RedisStore):
        wait_until(store.redis.pubsub_channels, "the subscription")
    store.put_input(job, request, upload)
    store.swap(None, job)
    given = store.input(job)
    assert (store.unfinished(), store.count_unfinished("inference")) == ([job], 1)

    store.update(job.id, Job.cancelled)
    assert news.get(timeout=30) == job.id
    assert (store.unfinished(), store.count_unfinished("inference")) == ([], 0)
    with pytest.raises(Unavailable, match="data is gone"):
        given.read_image(request.images[0].sha256)


def test_offline_jobs_are_listed_for_their_owner_alone(store, new_job):
    mine = new_job(queue="training")
    for job in (mine, new_job(queue="training", owner="other"), new_job()):
        store.swap(None, job)
    assert store.offline_jobs("me") == [mine]


def test_two_embedded_servers_with_one_home_share_no_job_and_a_restart_finds_its_own(tmp_path, new_job):
    kept = new_job()
    with closing(LocalStore(tmp_path)) as first:
        first.swap(None, kept)
        first.swap(None, new_job(kept=False))
        with closing(LocalStore(tmp_path)) as second:
            assert second.unfinished() == []
    with closing(LocalStore(tmp_path)) as restarted:
        assert restarted.unfinished() == [kept]


def test_old_ended_jobs_leave_the_disk_and_old_unfinished_ones_stay(tmp_path, new_job):
    with closing(LocalStore(tmp_path)) as store:
        old, waiting, recent = new_job().cancelled(), new_job(), new_job().cancelled()
        for job in (old, waiting, recent):
            store.swap(None, job)
        for job in (old, waiting):
            os.utime(next(tmp_path.rglob(job.id)), (0, 0))
        store.expire()
        assert [store.get(job.id) for job in (old, waiting, recent)] == [None, waiting, recent]


def test_a_home_that_cannot_be_written_refuses_only_kept_jobs(tmp_path, new_job):
    (tmp_path / "file").touch()
    store = LocalStore(tmp_path / "file" / "home")
    assert store.swap(None, new_job(kept=False))
    with pytest.raises(Unavailable, match="FEWSIGHT_HOME"):
        store.swap(None, new_job())


def test_a_filling_redis_refuses_inputs_while_it_still_has_room_for_results(redis, new_job):
    redis.client.config_set("appendonly", "no", "maxmemory", "40mb")
    store, accepted = RedisStore(redis.url), new_job()
    with pytest.raises(LimitExceeded, match="maxmemory"):
        store.put_input(new_job(), *with_images(bitmap(31)))
    store.put_input(accepted, *with_images(*map(bitmap, [1] * 14)))
    with pytest.raises(Overloaded):
        store.put_input(new_job(), *with_images(bitmap(14)))
    store.put(accepted, "answer", [("result", bytes(MB))])
    assert store.read(accepted, "answer", "result") == bytes(MB)
