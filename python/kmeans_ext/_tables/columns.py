"""What 0.1.0 saved and pickled, as today's state.

Its pickles name these classes, `Spelling` in `reading`, and `Curve`, `Layout` and `Options`. All
are read only for their attributes.
"""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from .curves import Curve
from .kinds.saved import Saved
from .text.dates import FIRST_YEAR

CategoryColumn = NumberColumn = SimpleNamespace

# With these, a column reads cells as 0.1.0 did: case never matters, and no category is too new.
_LATER_FIELDS = {
    **{"keep_case": False, "novelty": 1.0, "is_scale": False, "short_form": "hours"},
    **{"order": None, "first_year": FIRST_YEAR, "pattern": None},
}
_KINDS = ("number", "date", "duration", "category", "ordered", "bool")


def from_first_pickle(attributes: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """An encoder's attributes as format 1."""
    options, layout = attributes["_options"], attributes["_layout"]
    entries, arrays = [], {}
    for at, column in enumerate(layout.columns if layout else ()):
        if hasattr(column, "labels"):
            entries.append(vars(column) | {"labels": list(column.labels)})
            arrays[f"coordinates_{at}"] = column.coordinates
        else:
            curve = column.curve and list(column.curve)
            entries.append(vars(column) | vars(column.spelling) | {"curve": curve})
    return {
        "categorical": list(options.categorical),
        "ignore": list(options.ignore),
        "scale": options.scale,
        "dims": options.dims,
        "column_weights": list(options.column_weights.items()),
        "columns": entries if layout else None,
        "left_out": list(attributes["_left_out"].items()),
    }, arrays


def from_format_1(
    meta: Mapping[str, Any], arrays: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """As format 2. Each column had one place for its blanks, which is one prototype."""
    meta = {**meta, "kinds": [], "array_dtype": None, "findings": False, "reach": 1.0}
    if meta["columns"] is None:
        return meta, {}
    entries, blanks = [], []
    for at, entry in enumerate(Saved("it", meta).typed("columns", list)):
        entry = {**entry, **_LATER_FIELDS, "names": [entry["name"]]}
        saved = Saved(
            f"column {entry['name']!r}", {**entry, "coordinates": arrays.get(f"coordinates_{at}")}
        )
        if saved.choice("kind", _KINDS) in _KINDS[3:]:
            blanks += saved.array("coordinates", np.float32, None, None)[0].tolist()
        else:
            blanks.append(saved.number("blank"))
            if saved.has("curve"):
                entry["curve"] = dict(zip(Curve._fields, saved.typed("curve", list), strict=True))
        entries.append(entry)
    origin = np.array(blanks or [0.0])
    return meta | {"columns": entries}, {
        **arrays,
        "prototype_origin": origin,
        "prototype_scale": np.ones(len(origin)),
        "prototype_means": np.zeros((1, len(origin)), np.float32),
        "prototype_sizes": np.ones(1),
    }
