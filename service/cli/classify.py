"""`fewsight classify`."""

from models.choices import HeadName, Method
from service.cli.options import BackboneName, BaseSetName, Format, Queries, SupportDir, Transductive


def classify(
    support_dir: SupportDir,
    queries: Queries,
    output: Format = "table",
    backbone: BackboneName = None,
    base_set: BaseSetName = None,
    method: Method = "stda",
    classifier: HeadName = "kernel",
    transductive: Transductive = False,
) -> None:
    """Label images, given a few examples of each class. Exits with 1 if a query was unreadable."""
    from service.cli.console import run_task
    from service.cli.predictions import LocalFiles, print_predictions

    files, top_k = LocalFiles(), None if output == "json" else 1
    inputs = {"classes": files.classes(support_dir), "queries": files.queries(queries)}
    space = {"backbone": backbone, "base_set": base_set}
    options = {"method": method, "classifier": classifier, "transductive": transductive, "top_k": top_k}
    print_predictions(run_task("episode", files, **inputs, **space, **options), output)
