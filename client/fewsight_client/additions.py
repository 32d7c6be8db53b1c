"""Saving many examples in bounded requests, all of them or none.

These images are always uploaded: the server keeps a small copy of each, to show and to embed again.
"""

import functools
import operator
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, cast

from fewsight_client.errors import FewsightError
from fewsight_client.inputs import ClassItems
from fewsight_client.items import Batch, Item, Json, in_full, raise_unreadable
from fewsight_client.progress import measuring
from fewsight_client.saved import EditedClassifier, SavedExample
from fewsight_client.session import Call, Session
from fewsight_client.uploads import BatchReader, Wired


class Addition:
    """One call's additions to the classifier at `path`, which is None until it has been created."""

    def __init__(self, session: Session, path: str | None) -> None:
        self._session = session
        self._path = path
        self._latest: EditedClassifier | None = None
        self._added: list[SavedExample] = []
        self._warnings: list[str] = []
        self._undo: list[str] = []  # paths to delete

    async def of_examples(self, class_id: str, examples: list[Item]) -> EditedClassifier:
        async def save(batch: Batch) -> None:
            answer = await self._add_examples(class_id, batch)
            self._undo += [f"{self._path}/examples/{example.id}" for example in answer.added]

        return await self._in_batches(examples, save)

    async def of_classes(self, classes: list[ClassItems], creation: Json) -> EditedClassifier:
        """`creation` is what a new classifier needs beside its classes."""
        owners = {item: index for index, entry in enumerate(classes) for item in entry.examples}
        following = dict(zip(owners, list(owners.values())[1:], strict=False))  # the next example's class
        begun = 0

        async def save(batch: Batch) -> None:
            """A batch may go on with the class that the last one began, and then begin others."""
            nonlocal begun
            if rest := {item: data for item, data in batch.items() if owners[item] < begun}:
                await self._add_examples(self._added[-1].class_id, rest)
            last = next(reversed(batch), None)
            end = max(owners[last] + 1, following[last]) if last in following else len(classes)
            if end > begun:
                fresh = {item: data for item, data in batch.items() if item not in rest}
                await self._add_classes(classes[begun:end], fresh, creation)
                begun = end

        return await self._in_batches(list(owners), save)

    async def _in_batches(
        self, examples: list[Item], save: Callable[[Batch], Awaitable[None]]
    ) -> EditedClassifier:
        reader = BatchReader(self._session, examples)
        try:
            with measuring(self._session.config.progress, len(examples)) as meter:
                while batch := await reader.next():
                    raise_unreadable(batch)
                    await save(batch)
                    meter.advance("examples", len(batch))
            if not examples:
                await save({})
        except FewsightError as error:
            await self._roll_back(error)
            raise
        latest = cast(EditedClassifier, self._latest)
        return replace(latest, added=self._added, warnings=list(dict.fromkeys(self._warnings)))

    async def _add_examples(self, class_id: str, batch: Batch) -> EditedClassifier:
        wired = await self._session.runtime.work(lambda: in_full(batch))
        path = f"{self._path}/classes/{class_id}/examples"
        return await self._post(path, {"examples": [*wired.values()]}, wired)

    async def _add_classes(self, classes: list[ClassItems], batch: Batch, creation: Json) -> None:
        wired = await self._session.runtime.work(lambda: in_full(batch))
        body = {"classes": [entry.wire(wired) for entry in classes]}
        if self._path is None:
            self._path = f"/classifiers/{(await self._post('/classifiers', creation | body, wired)).id}"
            self._undo.append(self._path)
        else:
            answer = await self._post(f"{self._path}/classes", body, wired)
            if not creation:
                names = {entry.fields["name"] for entry in classes}
                self._undo += [
                    f"{self._path}/classes/{new.id}" for new in answer.classes if new.name in names
                ]

    async def _post(self, path: str, body: Json, wired: Wired) -> EditedClassifier:
        try:
            self._latest = await self._session.fetch(EditedClassifier, Call("POST", path, body, keyed=True))
        except FewsightError as error:
            problem = error._problem
            sent = problem and functools.reduce(operator.getitem, problem.location, cast(Any, body))
            if problem and (item := next((item for item in wired if wired[item] is sent), None)):
                error.detail = item.describe(problem.reason or problem.detail)
                error.args = (error.detail,)
            elif self._latest and wired:
                error.add_note(
                    f"Positions here count within a request that began at {next(iter(wired)).where}."
                )
            raise
        self._added += self._latest.added
        self._warnings += self._latest.warnings
        return self._latest

    async def _roll_back(self, error: FewsightError) -> None:
        try:
            for path in self._undo:
                await self._session.send(Call("DELETE", path))
        except FewsightError as second:
            error.add_note(f"Some of this call's examples are still saved in {self._path}: {second}")
