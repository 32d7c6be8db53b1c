"""A client for Fewsight, which classifies images from a few examples and the names of the classes.

The exception classes are in `fewsight_client.errors`, and the scikit-learn classifier in
`fewsight_client.estimator`.
"""

from fewsight_client import errors
from fewsight_client.answers import Answers, Augmented, Prediction
from fewsight_client.client import AsyncClient, Client
from fewsight_client.errors import FewsightError
from fewsight_client.inputs import Class
from fewsight_client.jobs import Job
from fewsight_client.progress import Progress
from fewsight_client.saved import ClassifierReport, SavedClassifier, SavedExample

__all__ = [
    "Answers",
    "AsyncClient",
    "Augmented",
    "Class",
    "ClassifierReport",
    "Client",
    "FewsightError",
    "Job",
    "Prediction",
    "Progress",
    "SavedClassifier",
    "SavedExample",
    "errors",
]
