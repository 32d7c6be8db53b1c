"""The two clients. `Client` runs the methods of `AsyncClient` without an event loop."""

import functools
import os
from typing import Any, ClassVar, Self, Unpack

from fewsight_client import episodes
from fewsight_client.answers import Answers, Augmented, BackboneInfo, BaseSetInfo, Features
from fewsight_client.classifiers import AsyncClassifiers, Classifiers
from fewsight_client.errors import InvalidInput
from fewsight_client.inputs import Classes, Images, as_classes, as_items, some_items
from fewsight_client.jobs import AsyncJobs, Jobs
from fewsight_client.options import AugmentOptions, EpisodeOptions, check_names
from fewsight_client.progress import ShowProgress
from fewsight_client.runtimes import AsyncRuntime, BlockingRuntime, Runtime, blocking
from fewsight_client.session import Call, Config, Resource, Session

DEFAULT_URL = "http://127.0.0.1:8000"


class BaseClient(Resource):
    _runtime: ClassVar[type[Runtime]]

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        progress: ShowProgress = True,
        timeout_s: float | None = 3600,
        retry_s: float = 60,
        batch_size: int = 128,
        batch_mb: float = 32,
    ) -> None:
        """No request is made until the first call.

        Args:
            url: By default FEWSIGHT_URL, else http://127.0.0.1:8000.
            api_key: By default FEWSIGHT_API_KEY.
            progress: True shows a bar in a terminal or a notebook. A function gets each `Progress` instead.
            timeout_s: The longest wait for one request's answer.
            retry_s: How long to keep trying a request while the server is busy or restarting.
            batch_size: The most images that one request uploads.
            batch_mb: The most that they may weigh together. A larger image goes alone.
        """
        if not (1 <= batch_size <= episodes.MAX_ITEMS and batch_mb > 0):
            raise InvalidInput(
                f"`batch_size` must be from 1 to {episodes.MAX_ITEMS:,}, and `batch_mb` above 0."
            )
        url = (os.environ.get("FEWSIGHT_URL") or DEFAULT_URL) if url is None else url
        config = Config(url, api_key, progress, timeout_s, retry_s, batch_size, batch_mb)
        super().__init__(Session(config, self._runtime))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._session.address!r})"

    def __deepcopy__(self, memo: object) -> Self:
        """scikit-learn's `clone` copies an estimator's parameters; the copies share these connections."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """For other processes: the settings, without the connections or a key from the environment."""
        return functools.partial(type(self), **vars(self._session.config)), ()


class AsyncClient(BaseClient):
    """A Fewsight server, for asyncio or Trio. Tasks can share one."""

    _runtime = AsyncRuntime

    @property
    def classifiers(self) -> AsyncClassifiers:
        return AsyncClassifiers(self._session)

    @property
    def jobs(self) -> AsyncJobs:
        return AsyncJobs(self._session)

    async def classify(self, classes: Classes, queries: Images, **options: Unpack[EpisodeOptions]) -> Answers:
        """Learn the classes from their names and examples, and label the queries. Nothing is saved.

        Args:
            classes: A folder of class folders; a dictionary of each name's images or `Class`; or names.
            queries: Files, folders, bytes, PIL images, arrays or feature vectors. An unreadable one gets an
                `error`, and the rest are answered.
        """
        check_names(options, EpisodeOptions)
        found, items = await self._session.runtime.work(
            lambda: (as_classes(classes), some_items(queries, "queries"))
        )
        return await episodes.classify(self._session, found, items, options)

    async def augment(
        self, classes: Classes, queries: Images = (), **options: Unpack[AugmentOptions]
    ) -> Augmented:
        """Make `count` synthetic features for each class, to train a classifier of your own on."""
        check_names(options, AugmentOptions)
        found, items = await self._session.runtime.work(
            lambda: (as_classes(classes), as_items(queries, "queries"))
        )
        return await episodes.augment(self._session, found, items, options)

    async def embed(self, images: Images, *, backbone: str | None = None) -> Features:
        """Unit features, (n, d), in the order of the images. Every call accepts them in an image's place."""
        items = await self._session.runtime.work(lambda: some_items(images, "images"))
        return await episodes.embed(self._session, items, {"backbone": backbone})

    async def backbones(self) -> list[BackboneInfo]:
        """The backbones that this API key can name."""
        return await self._session.fetch_list(BackboneInfo, Call("GET", "/backbones"), "backbones")

    async def base_sets(self) -> list[BaseSetInfo]:
        """The base sets that this API key can name."""
        return await self._session.fetch_list(BaseSetInfo, Call("GET", "/base-sets"), "base_sets")

    async def close(self) -> None:
        """Close the connections."""
        await self._session.runtime.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


class Client(BaseClient):
    """A Fewsight server. Threads can share one."""

    _runtime = BlockingRuntime

    @property
    def classifiers(self) -> Classifiers:
        return Classifiers(self._session)

    @property
    def jobs(self) -> Jobs:
        return Jobs(self._session)

    classify = blocking(AsyncClient.classify)
    augment = blocking(AsyncClient.augment)
    embed = blocking(AsyncClient.embed)
    backbones = blocking(AsyncClient.backbones)
    base_sets = blocking(AsyncClient.base_sets)
    close = blocking(AsyncClient.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
