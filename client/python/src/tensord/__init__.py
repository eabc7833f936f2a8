"""A client for tensord, the daemon that computes tensor ops and gradients over HTTP.

>>> client = tensord.Client()
>>> client.grad("sum(x * x)", wrt=["x"], inputs={"x": [1, 2]}).grads["x"]
array([2., 4.])
"""

from . import errors
from ._client import Client
from ._graph import Graph, Options, StoredGraph
from ._graphs import Graphs
from ._jobs import Job, JobStatus
from ._optimize import Objective
from ._results import Description, Result, TensorType, Training
from ._store import Store
from ._wire import Array, Tensor
from .errors import Error

__version__ = "0.1.0"

__all__ = [
    "Array",
    "Client",
    "Description",
    "Error",
    "Graph",
    "Graphs",
    "Job",
    "JobStatus",
    "Objective",
    "Options",
    "Result",
    "Store",
    "StoredGraph",
    "Tensor",
    "TensorType",
    "Training",
    "errors",
]
