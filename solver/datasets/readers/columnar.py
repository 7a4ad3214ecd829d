"""Reads Parquet and Arrow files."""

from collections.abc import Iterable, Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from solver.datasets.imports.options import check_rows, check_size
from solver.datasets.readers.tables import Row
from solver.errors import InvalidInput

_BATCH = 64
_BYTES_IN_A_BATCH = 1 << 20


def columnar_rows(source: IO[bytes]) -> Iterator[Row]:
    number = size = 0
    try:
        for batch in _batches(source):
            size += batch.nbytes
            check_size(size, " once decompressed")
            check_rows(number + batch.num_rows)
            for start in range(0, batch.num_rows, _BATCH):
                for cells in batch.slice(start, _BATCH).to_pylist():
                    number += 1
                    yield number, cells
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InvalidInput(f"The Parquet or Arrow file is damaged or incomplete ({error}).") from error


def _batches(source: IO[bytes]) -> Iterable[pa.RecordBatch]:
    source.seek(0)
    opening = source.read(6)
    source.seek(0)
    # Arrow's own allocator keeps much of what is freed.
    pa.set_memory_pool(pa.system_memory_pool())
    if opening.startswith(b"PAR1"):
        # Without a buffer size, all of a row group's column is read at once.
        file = pq.ParquetFile(source, buffer_size=1 << 16, pre_buffer=False)
        check_rows(rows := file.metadata.num_rows)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(size := sum(group.total_byte_size for group in groups), " once decompressed")
        fitting = _BYTES_IN_A_BATCH * rows // max(size, 1)
        return file.iter_batches(max(1, min(fitting, _BATCH)), use_threads=False)
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if opening == b"ARROW1":
        reader = pa.ipc.open_file(source, options=options)
        return map(reader.get_batch, range(reader.num_record_batches))
    return pa.ipc.open_stream(source, options=options)
