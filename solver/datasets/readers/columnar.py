"""Reads Parquet and Arrow files."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from solver.datasets.imports.options import check_rows, check_size
from solver.datasets.readers.tables import Row
from solver.errors import InvalidInput

_BATCH = 256


def columnar_rows(data: bytes) -> Iterator[Row]:
    number = size = 0
    try:
        for batch in _batches(data):
            size += batch.nbytes
            check_size(size, " once decompressed")
            check_rows(number + batch.num_rows)
            for start in range(0, batch.num_rows, _BATCH):
                for cells in batch.slice(start, _BATCH).to_pylist():
                    number += 1
                    yield number, cells
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InvalidInput(f"The Parquet or Arrow file is damaged or incomplete ({error}).") from error


def _batches(data: bytes) -> Iterable[pa.RecordBatch]:
    if data.startswith(b"PAR1"):
        file = pq.ParquetFile(pa.BufferReader(data))
        check_rows(file.metadata.num_rows)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in groups), " once decompressed")
        return file.iter_batches(_BATCH)
    if data.startswith(b"ARROW1"):
        reader = pa.ipc.open_file(data)
        return map(reader.get_batch, range(reader.num_record_batches))
    return pa.ipc.open_stream(data)
