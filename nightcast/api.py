"""The page and the JSON API of `nightcast serve`. `python -m nightcast.api PORT CONFIG...` serves those of `up`."""

import html
import re
import sys
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal
from urllib.parse import quote

import polars as pl
import uvicorn
from fastapi import FastAPI, HTTPException, Query, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, RedirectResponse, Response
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, ConfigDict, Field
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp

from nightcast.data_contracts.errors import NightcastError
from nightcast.forecaster import Forecaster
from nightcast.server import behind_secret, same_origin
from nightcast.tasks.published import Published, Release
from nightcast.tasks.report.explorer import block_json
from nightcast.tasks.report.results import Sort
from nightcast.tasks.report.run_folder import REPORT
from nightcast.tasks.storage.consoles import HOST

MAX_BODY_BYTES, MAX_ROWS, MAX_ANSWER_ROWS = 10_000_000, 200_000, 200_000
MAX_CELLS = 5_000_000  # Series by steps, once the rows are on their grid.
_BLOCKS = re.compile(r'"blocks": \[[^]]*]')  # The series that a page holds, which a server looks up for it.

Name = Annotated[str, Query(max_length=10_000)]
_forecasting = threading.Lock()  # One forecast already uses every core, and the models share caches.


class History(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rows: list[dict[str, str | float | int | bool | None]] = Field(
        min_length=1,
        max_length=MAX_ROWS,
        description="Laid out as the training data was, or as series_id, time and y.",
        examples=[[{"series_id": "north", "time": f"2024-01-{day:02}", "y": 20 + day % 7} for day in range(1, 15)]],
    )
    by: list[str] | None = Field(None, description="Sum the series that share these columns.", examples=[None])
    over: int | str | None = Field(None, description="Sum so many steps, or a week or a month.", examples=[None])


def _rows(table: pl.DataFrame, **facts: Any) -> Response:
    """Times are ISO 8601, and a value that is not known is null."""
    table = table.with_columns(pl.selectors.datetime().dt.to_string("iso:strict").str.replace(r"\.0+\b", ""))
    return JSONResponse(facts | {"forecast": table.with_columns(pl.selectors.date().cast(pl.String)).to_dicts()})


def _row(release: Release, series_id: str) -> int:
    try:
        return release.results.row_of(series_id)
    except NightcastError as error:
        raise HTTPException(404, str(error)) from None


def _forecast(release: Release, history: History) -> pl.DataFrame:
    """The posted series need not be all of any total, so they are not reconciled."""
    with _forecasting:
        predictor = release.predictor
        forecaster = Forecaster.of(replace(predictor, totals=None, config=predictor.config.changed(totals=())))
        try:
            table = pl.DataFrame(history.rows, infer_schema_length=None, strict=False)
        except pl.exceptions.PolarsError as error:
            raise NightcastError(f"The rows do not make a table: {error}") from None
        panel = forecaster.read(table, history.by or ())
        if len(panel) * predictor.goal.horizon > MAX_ANSWER_ROWS or len(panel.values) > MAX_CELLS:
            raise HTTPException(
                413, f"That is too much for one request, whose forecast may have {MAX_ANSWER_ROWS:,} rows."
            )
        return replace(forecaster, panel=panel).predict(by=history.by, over=history.over)


def results_app(published: Published) -> FastAPI:
    app = FastAPIOffline(title="Nightcast", version="1", redoc_url=None, swagger_ui_parameters={"validatorUrl": None})

    def newest() -> Release:
        try:
            return published.release()
        except NightcastError as error:
            raise HTTPException(503, str(error)) from None

    @app.exception_handler(NightcastError)
    def refuse(_: Request, error: NightcastError) -> Response:
        return JSONResponse({"detail": str(error)}, 422)

    @app.get("/", include_in_schema=False)
    def page() -> Response:
        text = (newest().folder / REPORT).read_text(encoding="utf-8")
        return HTMLResponse(_BLOCKS.sub('"blocks": []', text, 1).replace("<body>", "<body data-served>", 1))

    @app.get("/data_docs/{contract}/index.html", include_in_schema=False)
    def data_docs(contract: Literal["input", "forecast"]) -> Response:
        return FileResponse(newest().folder / "data_docs" / contract / "index.html")

    @app.get(f"/{REPORT}", include_in_schema=False)
    def back() -> Response:
        return RedirectResponse(".")

    @app.get("/view", include_in_schema=False)
    def view(series_id: Name) -> Response:
        release = newest()
        found = release.results.view([_row(release, series_id)])
        return Response(block_json(release.results, found), media_type="application/json")

    @app.get("/api/series")
    def find_series(
        query: Annotated[str, Query(max_length=1000, description="Words that the name holds.")] = "",
        sort: Sort = "size",
        descending: bool = True,
        limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    ) -> Response:
        """How many series and totals match, and the first of them."""
        return JSONResponse(newest().results.search(query, sort, descending, limit))

    @app.get("/api/forecast")
    def published_forecast(series_id: Name) -> Response:
        """The published forecast of one series, or of one total."""
        release = newest()
        row = _row(release, series_id)
        return _rows(release.results.forecast_of([row]), **release.results.index.row(row, named=True))

    @app.post("/api/forecast")
    def forecast_history(history: History) -> Response:
        """A forecast from this history, by the published model. Nothing is trained or stored."""
        return _rows(_forecast(newest(), history))

    return app


def whole_app(sources: Sequence[Published], at_root: bool) -> ASGIApp:
    """One source at the root, or each under its name."""
    app = FastAPI(openapi_url=None)
    app.get("/health")(lambda: "ok")
    if at_root:
        app.mount("", results_app(sources[0]))
    else:
        links = "".join(f'<li><a href="{quote(one.name)}/">{html.escape(one.name)}</a>' for one in sources)
        app.get("/")(
            lambda: HTMLResponse(f"<!doctype html><meta charset=utf-8><title>Nightcast</title><ul>{links}</ul>")
        )
        for one in sources:
            app.mount(f"/{one.name}", results_app(one))
    return same_origin(behind_secret(RequestBodyLimitMiddleware(app, max_body_size=MAX_BODY_BYTES)))


def serve(sources: Sequence[Published], port: int, at_root: bool) -> None:
    uvicorn.run(whole_app(sources, at_root), host=HOST, port=port, log_level="warning", timeout_graceful_shutdown=3)


if __name__ == "__main__":
    serve([Published.of(source) for source in sys.argv[2:]], int(sys.argv[1]), at_root=False)
