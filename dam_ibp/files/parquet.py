"""Parquet files, read as text. A column that is not used is not read."""

import itertools
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from dam_ibp.files import grid
from dam_ibp.files.errors import damage_reported, error_at
from dam_ibp.files.text import MAX_LINE, TOO_LONG

MAX_CHUNK_BYTES = 128 << 20  # of one column in one row group, unpacked

_TEXT_TYPE = re.compile(r"(?:dictionary<values=)?(?:large_)?(?:string|binary)\b")


def open_parquet(path: Path) -> grid.Grid:
    from pyarrow import compute, parquet

    with damage_reported(path, "Parquet file"):
        schema, metadata = parquet.read_schema(path), parquet.read_metadata(path)
        grid.check_width(path, None, len(names := schema.names))
        sizes = dict.fromkeys(names, 0)
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                name = chunk.path_in_schema
                name = name if name in sizes else name.partition(".")[0]  # part of a list
                sizes[name] = max(sizes.get(name, 0), chunk.total_uncompressed_size)
    classes = _hugging_face_classes(schema.metadata or {})
    texts = [field.name for field in schema if _TEXT_TYPE.match(str(field.type))]

    def cells_of(name: str, column: Any) -> list[str]:
        # A text that many rows share is stored once, and stays one string.
        values = column.dictionary if name in texts else column
        if name in texts and (compute.binary_length(values).to_numpy() > 4 * MAX_LINE).any():
            raise error_at(path, None, f'its column "{name}" {TOO_LONG}')
        cells = [grid.as_cell(value) for value in values.to_pylist()]
        if name in texts:
            return ["" if n is None else cells[n] for n in column.indices.to_pylist()]
        return [classes[name].get(cell, cell) for cell in cells] if name in classes else cells

    def records(used: Collection[int]) -> Iterator[grid.Record]:
        wanted, numbers = [names[index] for index in used], itertools.count(1)
        if large := [name for name in wanted if sizes[name] > MAX_CHUNK_BYTES]:
            cause = f'a row group of "{large[0]}" is past the limit of {MAX_CHUNK_BYTES >> 20} MiB.'
            raise error_at(path, None, f"{cause} Save it with a smaller row_group_size.")
        with (
            damage_reported(path, "Parquet file"),
            parquet.ParquetFile(path, read_dictionary=texts) as file,
        ):
            size = min(8192, 1_000_000 // len(names))
            for batch in file.iter_batches(size, columns=wanted, use_threads=False):
                read = {name: cells_of(name, batch[name]) for name in wanted}
                unread = ["?"] * len(batch)
                for row in zip(*(read.get(name, unread) for name in names), strict=True):
                    yield next(numbers), list(row)

    bulky = [n for n, name in enumerate(names) if name not in texts or sizes[name] > 4 * MAX_LINE]
    return grid.Grid([name.strip() for name in names], records, bulky=bulky)


def _hugging_face_classes(metadata: dict[bytes, bytes]) -> dict[str, dict[str, str]]:
    """The names behind integer labels, by column. Data sets do not agree on their order."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {
            column: {str(index): str(name) for index, name in enumerate(feature["names"])}
            for column, feature in features.items()
            if "names" in feature
        }
    except (KeyError, TypeError, ValueError, AttributeError):
        return {}
