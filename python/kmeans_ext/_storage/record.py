"""All that a fitted model holds, as JSON data and numeric arrays, and back.

Files and pickles both store this state. It is checked in full, because kernels trust its shapes.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._base.arrays import Float64s, Int64s
from .._predictor import Predictor
from .._refine.stream import Groups, Stream
from .._rows import inputs
from .._rows.points import Points
from .._tables import Encoder
from .._tables.state import FORMAT, Arrays

ENCODER_PREFIX, STREAM_PREFIX = "encoder_", "stream_"
# Far more than rounding a unit vector to float32 can change its length.
UNIT_SLACK = 1e-4


class Record(NamedTuple):
    predictor: Predictor
    sizes: Int64s
    inertia: float
    n_iter: int
    converged: bool
    k_scores: dict[int, float] | None
    thresholds: Float64s  # for each cluster, the Euclidean distance from which a row is an outlier
    stream: Stream | None = None  # what `update` goes on from; None if the rest holds that

    @classmethod
    def from_first_pickle(cls, fields: dict[str, Any]) -> "Record":
        """From a `Clustering`'s attributes as 0.1.0 pickled them."""
        centers, thresholds = np.array(fields["centers"]), np.array(fields["_fences"])
        cosine = fields["metric"] == "cosine"
        return cls(
            Predictor(centers, cosine, fields["encoder"], fields["_threads"]),
            thresholds=thresholds,
            **{name: fields[name] for name in cls._fields[1:-2]},
        )


def to_state(record: Record, as_json: bool = False) -> tuple[dict[str, Any], Arrays]:
    """Unless it is to be JSON, the header keeps column names of any type, as a pickle can."""
    predictor, scores, stream = record.predictor, record.k_scores, record.stream
    encoder, tables = None, Arrays()
    if predictor.encoder:
        encoder, tables = (
            predictor.encoder.to_state() if as_json else predictor.encoder._plain_state()
        )
    header = {
        "format": FORMAT,
        "metric": "cosine" if predictor.cosine else "euclidean",
        "inertia": float(record.inertia),
        "n_iter": int(record.n_iter),
        "converged": bool(record.converged),
        "threads": None if predictor.threads is None else int(predictor.threads),
        "k_scores": None if scores is None else [[int(k), float(scores[k])] for k in scores],
        "encoder": encoder,
        "stream": stream and {"k": int(stream.k), "reach": float(stream.reach)},
    }
    arrays = {"centers": predictor.centers, "sizes": record.sizes, "fences": record.thresholds}
    if stream:
        arrays |= {STREAM_PREFIX + name: field for name, field in stream.micro._asdict().items()}
    return header, arrays | {ENCODER_PREFIX + name: table for name, table in tables.items()}


def from_state(header: Any, arrays: Arrays) -> Record:
    arrays = {name: np.require(array, requirements="A") for name, array in arrays.items()}
    cosine = checks.is_cosine(header["metric"])
    centers = _checked_centers(arrays["centers"], cosine)
    inertia, converged, threads = header["inertia"], header["converged"], header["threads"]
    if not (isinstance(inertia, float) and 0 <= inertia < math.inf):
        raise ValueError("its inertia is not a finite number from 0 up")
    if not (type(header["n_iter"]) is int and header["n_iter"] >= 0 and type(converged) is bool):
        raise ValueError("n_iter is not a count, or converged is not true or false")
    encoder = _checked_encoder(header["encoder"], arrays, centers.shape[1])
    threads = None if threads is None else checks.as_count(threads, "threads")
    return Record(
        Predictor(centers, cosine, encoder, threads),
        sizes=_per_cluster(arrays, "sizes", np.int64, len(centers)),
        inertia=inertia,
        n_iter=header["n_iter"],
        converged=converged,
        k_scores=_checked_scores(header["k_scores"]),
        thresholds=_per_cluster(arrays, "fences", np.float64, len(centers)),
        stream=_checked_stream(header.get("stream"), arrays, centers.shape[1]),
    )


def _checked_stream(state: Any, arrays: Arrays, n_columns: int) -> Stream | None:
    if state is None:
        return None
    centers, leads = (
        _checked_centers(arrays[STREAM_PREFIX + name], False) for name in ("centers", "leads")
    )
    if not (
        centers.dtype == leads.dtype == np.float64
        and centers.shape == leads.shape == (len(centers), n_columns)
    ):
        raise ValueError("its stream's centres do not match its own")
    weights, sizes, errors = (
        _per_cluster(arrays, STREAM_PREFIX + name, dtype, len(centers))
        for name, dtype in (("weights", np.float64), ("sizes", np.int64), ("errors", np.float64))
    )
    reach = state["reach"]
    if not (
        type(reach) is float and 0 <= reach + weights.sum() + errors.sum() < math.inf and reach >= 0
    ):
        raise ValueError("its stream's weights, errors or reach are not finite numbers from 0 up")
    k = inputs.as_k(state["k"], inputs.MAX_K)
    return Stream(Groups(centers, weights, sizes, errors, leads), k, reach)


def _checked_centers(centers: NDArray[Any], cosine: bool) -> NDArray[Any]:
    if centers.dtype not in (np.float32, np.float64) or centers.ndim != 2:
        raise ValueError("its centres are not a matrix of float32 or float64")
    inputs.check_shape(centers.shape, centers.dtype)
    inputs.as_k(len(centers), len(centers))
    if not Points(centers).is_sound():
        raise ValueError("its centres are not finite, or are too large")
    if cosine:
        squared = np.einsum("ij,ij->i", centers, centers, dtype=np.float64)
        # Rows that cancel exactly can leave a centre of zeros.
        if (np.abs(squared[squared > 0] - 1) > UNIT_SLACK).any():
            raise ValueError("its metric is the cosine, but its centres are not unit vectors")
    return centers


def _per_cluster(arrays: Arrays, name: str, dtype: type, k: int) -> NDArray[Any]:
    values = arrays[name]
    if values.dtype != dtype or values.shape != (k,) or not (values >= 0).all():
        raise ValueError(f"its {name} are not {k} {dtype.__name__} values from 0 up, one a centre")
    return values


def _checked_encoder(state: Any, arrays: Arrays, n_columns: int) -> Encoder | None:
    if state is None:
        return None
    tables = {
        name.removeprefix(ENCODER_PREFIX): array
        for name, array in arrays.items()
        if name.startswith(ENCODER_PREFIX)
    }
    encoder = Encoder.from_state(state, tables)
    if encoder.width != n_columns:
        raise ValueError(f"its encoder gives {encoder.width} columns, its centres have {n_columns}")
    return encoder


def _checked_scores(pairs: Any) -> dict[int, float] | None:
    if pairs is None:
        return None
    scores = {checks.as_count(k, "each K in k_scores"): score for k, score in pairs}
    if not scores or not all(type(s) is float and not math.isnan(s) for s in scores.values()):
        raise ValueError("its k_scores are not pairs of K and a number")
    return scores
