"""`fewsight classify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from models.choices import HeadName, Method

Format = Annotated[
    Literal["table", "csv", "json"], typer.Option("--format", help="How to print the answers.")
]
Queries = Annotated[list[Path], typer.Argument(exists=True, help="Image files, or folders to search.")]


def classify(
    support_dir: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="A folder for each class; it may be empty.")
    ],
    queries: Queries,
    output: Format = "table",
    backbone: Annotated[str | None, typer.Option(help="A name from GET /backbones.")] = None,
    base_set: Annotated[str | None, typer.Option(help="A name from GET /base-sets.")] = None,
    method: Method = "stda",
    classifier: HeadName = "kernel",
    transductive: Annotated[
        bool, typer.Option("--transductive", help="Let the queries inform each other.")
    ] = False,
) -> None:
    """Label images, given a few examples of each class. Exits with 1 if a query was unreadable."""
    from service.cli.console import local_context
    from service.cli.predictions import folder_classes, print_predictions, query_items
    from workers.schemas.episodes import EpisodeRequest
    from workers.uploads import FileImages

    images = FileImages()
    classes, items = folder_classes(support_dir, images), query_items(queries, images)
    request = EpisodeRequest(
        classes=classes,
        queries=items[:1],
        backbone=backbone,
        base_set=base_set,
        method=method,
        classifier=classifier,
        transductive=transductive,
        top_k=None if output == "json" else 1,
    )
    request.queries = items  # after validation: a request's limit on queries does not apply to local files
    with local_context(images) as context:
        from workers.tasks import episodes

        answer = episodes.run(context, request)
    print_predictions(answer, output)
