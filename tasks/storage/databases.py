"""Reads and writes the tables of a user's SQL database, through SQLAlchemy."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import polars as pl

from nightcast.data_contracts.errors import NightcastError, TransientError, listed
from nightcast.data_contracts.locations import HIDDEN, revealed, sqlite_file

ROWS_AT_ONCE = 50_000
OUR_COLUMNS = ({"time", "forecast", "mean"}, {"series_id", "path", "time", "y"}, {"series_id", "day", "mean"})


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """In one transaction, which is rolled back unless the block commits it."""
    import sqlalchemy

    place, password = revealed(address)
    try:
        url = sqlalchemy.make_url(place.replace("postgres://", "postgresql://", 1))
        url = url.set(drivername="postgresql+psycopg2") if url.drivername == "postgresql" else url
        engine = sqlalchemy.create_engine(
            url.set(password=password), poolclass=sqlalchemy.NullPool, hide_parameters=True
        )
    except (sqlalchemy.exc.ArgumentError, ImportError, ValueError) as error:
        raise NightcastError(
            f"Cannot use {address} ({type(error).__name__}). Give a path, an s3:// address, or a database's, such as "
            "postgresql://USER@HOST/NAME, with its driver installed: for PostgreSQL, the extra [postgres]."
        ) from None
    kind: type[NightcastError] = TransientError  # Until the server has answered.
    try:
        with engine.connect() as connection:
            kind = NightcastError
            if url.get_backend_name() == "sqlite":
                connection.exec_driver_sql("BEGIN")  # Its driver would leave a CREATE or a DROP outside.
            yield connection
    except sqlalchemy.exc.SQLAlchemyError as error:
        reason = str(getattr(error, "orig", error)).partition("\n")[0]
        raise kind(f"The database {address} says: {reason.replace(password, HIDDEN) if password else reason}") from None


def _schema_and_name(table: str) -> tuple[str | None, str]:
    schema, _, name = table.rpartition(".")
    return schema or None, name


def read_rows(address: str, table: str | None, query: str | None) -> pl.DataFrame:
    """Nothing that a query does is committed."""
    import sqlalchemy

    if (file := sqlite_file(address)) and not file.is_file():
        raise NightcastError(f"{str(file)!r} does not exist; check the path.")
    with _connected(address) as connection:
        if not query:
            if not table:
                tables = listed(sqlalchemy.inspect(connection).get_table_names(), 20) or "none"
                raise NightcastError(f"Say what to read from {address}, with `table` or `query`. Its tables: {tables}.")
            schema, name = _schema_and_name(table)
            query = str(sqlalchemy.select("*").select_from(sqlalchemy.table(name, schema=schema)).compile(connection))
            query = query.replace("%%", "%") if "format" in connection.dialect.paramstyle else query
        result = connection.execution_options(no_parameters=True).exec_driver_sql(query)
        names = list(result.keys())
        if len(set(names)) < len(names):
            raise NightcastError(f"The query gives several columns one name: {listed(names, 20)}. Rename them with AS.")
        parts = [
            pl.DataFrame(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)), strict=False)
            for rows in result.partitions(ROWS_AT_ONCE)
        ]
    rows = pl.concat(parts, how="vertical_relaxed") if parts else pl.DataFrame(schema=names)
    return rows.with_columns(pl.selectors.by_dtype(pl.Object).map_elements(str, pl.String))  # Such as UUIDs.


def _column(name: str, kind: pl.DataType) -> Any:
    import sqlalchemy

    if isinstance(kind, pl.Datetime):
        return sqlalchemy.Column(name, sqlalchemy.DateTime(timezone=bool(kind.time_zone)))
    others = {pl.Date: sqlalchemy.Date, pl.Boolean: sqlalchemy.Boolean}.get(kind.base_type(), sqlalchemy.UnicodeText)
    return sqlalchemy.Column(
        name, sqlalchemy.Double if kind.is_float() else sqlalchemy.BigInteger if kind.is_integer() else others
    )


def _emptied(connection: Any, name: str, columns: pl.Schema) -> Any:
    """The table, with no rows. One that stays the same shape keeps its views, its indexes and its grants."""
    import sqlalchemy

    (schema, name), inspector = _schema_and_name(name), sqlalchemy.inspect(connection)
    table = sqlalchemy.Table(name, sqlalchemy.MetaData(), *(_column(*one) for one in columns.items()), schema=schema)
    if inspector.has_table(name, schema):
        present = {column["name"] for column in inspector.get_columns(name, schema)}
        if not any(ours <= present for ours in OUR_COLUMNS):
            raise NightcastError(f"The table {name!r} holds no forecast, so it is not replaced; give `write_table`.")
        if present != set(columns):
            raise NightcastError(
                f"The table {name!r} differs from this forecast in {listed(sorted(present ^ set(columns)))}. "
                "Drop it, or name another with `write_table`."
            )
        connection.execute(table.delete())
    else:
        table.create(connection)
    return table


def replace_tables(address: str, tables: Mapping[str, pl.LazyFrame]) -> None:
    """In one transaction, so a reader sees all the old rows or all the new."""
    with _connected(address) as connection:
        for name, rows in tables.items():
            table = _emptied(connection, name, rows.collect_schema())
            for batch in rows.collect_batches(chunk_size=ROWS_AT_ONCE):
                connection.execute(table.insert(), batch.to_dicts())
        connection.commit()
