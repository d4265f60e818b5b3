"""Parquet and Feather files, and folders of Parquet files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as arrow_dataset

from partialpool.config.limits import MAX_LINE
from partialpool.data.table import HEADER_SEARCH, Place, Table, Wanted, require_row_limit, too_long
from partialpool.data.typed import add_column
from partialpool.errors import UserError


def read_columnar(path: Path, kind: str, wanted: Wanted) -> Table:
    data = _folder(path) if path.is_dir() else arrow_dataset.dataset(path, format=kind)
    require_row_limit(data.count_rows(), str(path))
    header = data.schema.names
    own_names = {name: header[at] for name, at in wanted.locate(header, str(path)).items()}
    if kind == "parquet":
        _require_short_cells(data, set(own_names.values()), str(path))

    def first_cells(at: int) -> list[object]:
        kind = data.schema.types[at]
        is_text = kind in (pa.string(), pa.large_string()) or pa.types.is_dictionary(kind)
        if not is_text or header.count(header[at]) > 1:
            return []
        return list(data.head(HEADER_SEARCH, [header[at]], use_threads=False)[0].to_pylist())

    own_names |= {name: header[at] for name, at in wanted.marking(header, first_cells).items()}
    table = Table(Place(str(path), "row"), {})
    for name, own in own_names.items():
        add_column(table, name, data.to_table([own], use_threads=False).column(0))
    return table


def _folder(path: Path) -> arrow_dataset.Dataset:
    """Subfolders named as in year=2024 give a column."""
    if (path / "_delta_log").exists():
        raise UserError(f"{path}: a Delta table's folder also holds deleted rows. Export it.")
    files = [
        str(file)
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in (".parquet", ".pq")
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
    ]
    if not files:
        raise UserError(f"{path}: this is a folder with no Parquet files in it. Name one file.")
    inside = pa.unify_schemas(
        [part.physical_schema for part in arrow_dataset.dataset(files).get_fragments()],
        promote_options="permissive",
    )
    folders = (part for file in files for part in Path(file).relative_to(path).parts[:-1])
    keys = dict.fromkeys(part.split("=")[0] for part in folders if "=" in part)
    # As text, since a guess at their type would turn 007 into 7.
    named = pa.schema([(key, pa.string()) for key in keys if key not in inside.names])
    return arrow_dataset.dataset(
        files,
        schema=pa.schema([*inside, *named]),
        partitioning=arrow_dataset.partitioning(named, flavor="hive"),
        partition_base_dir=str(path),
    )


def _require_short_cells(data: arrow_dataset.Dataset, names: set[str], file: str) -> None:
    """Judged from the sizes that the file declares, before anything is unpacked."""
    for part in data.get_fragments():
        for block in map(part.metadata.row_group, range(part.metadata.num_row_groups)):
            for column in map(block.column, range(block.num_columns)):
                ample = MAX_LINE + 1000 * block.num_rows
                if column.path_in_schema in names and column.total_uncompressed_size > ample:
                    raise too_long(f"{file}, column {column.path_in_schema!r}", "cell")
