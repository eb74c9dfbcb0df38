"""The routes. Every one only reads, and none holds the database open between two reads."""

import math
import mimetypes
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException

from trigpoint.core.comparison import Diff
from trigpoint.core.errors import EvidenceError, InputError, TrigpointError, suggest
from trigpoint.core.record import Record
from trigpoint.core.shape import Shape
from trigpoint.registry.interface import Entry, Reader
from trigpoint.registry.opening import open_reader
from trigpoint.reports.figures.changes import diff_charts
from trigpoint.reports.html.changes import changes_of
from trigpoint.reports.html.pages import content_policy, render
from trigpoint.reports.html.report import build_report
from trigpoint.reports.web.access import Token
from trigpoint.reports.web.downloads import download, offered
from trigpoint.reports.web.overview import ModelState, WaiverState, overview
from trigpoint.version import __version__
from trigpoint.views.cache import cached
from trigpoint.views.handing_on import HandedOn, HandedOnDiff, handed_on, handed_on_diff
from trigpoint.views.heading import headings
from trigpoint.views.private_text import error_words
from trigpoint.views.reviews import OpenReview
from trigpoint.views.verification import Checked, Verifier

_HOSTS = ("127.0.0.1", "localhost")
_PAGE_SIZE = 100
_NO_TOKEN = "This view needs its token. Open the address that `trigpoint ui` printed, which ends in ?token=..."


class Site:
    """The registry or bundle that is shown."""

    def __init__(self, path: Path, token: Token) -> None:
        self.path = path
        self.token = token
        self.reader = open_reader(path)
        self.verifier = Verifier(self.reader, path)

    def page(self, template: str, /, **values: object) -> str:
        return self.token.carried_by(render(template, served=True, **values))

    def page_reader(self) -> Reader:
        """A reader for one request."""
        return cached(self.reader, self.verifier)

    def history(self, model: str | None) -> list[Entry]:
        if model is not None and model not in (known := self.reader.models()):
            raise InputError(f'There is no record of a model "{model}". {suggest(model, known)}')
        return self.reader.history(model)


class ErrorBody(Shape):
    """401: the `token` parameter is missing or wrong. 404: no such thing. 409: the evidence does not hold.
    422: a bad parameter. 503: it cannot be read now."""

    error: str


def web_view(path: Path, token: Token) -> FastAPI:
    """The pages and the JSON routes over a registry's folder or a bundle."""
    site = Site(path, token)
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(title="Trigpoint", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.middleware("http")(partial(_guard, token))
    for kind in (TrigpointError, HTTPException, RequestValidationError):
        app.exception_handler(kind)(partial(_refusal, site))
    app.include_router(_api(site), responses={code: {"model": ErrorBody} for code in (401, 404, 409, 422, 503)})
    app.include_router(_pages(site), include_in_schema=False)
    return app


async def _guard(token: Token, request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
    """A web page can point a name of its own at loopback, but cannot choose the Host header."""
    name, _, port = request.headers.get("host", "").lower().partition(":")
    if name not in _HOSTS or (port and not port.isdigit()):
        return PlainTextResponse(f"This view answers only to {' and '.join(_HOSTS)}.", 400)
    if token.matches(request.query_params.get("token", "")):
        response = await answer(request)
    elif request.url.path.startswith("/api/"):
        response = JSONResponse({"error": _NO_TOKEN}, 401)
    else:
        response = HTMLResponse(render("problem.html", code=401, message=_NO_TOKEN), 401)
    response.headers.update(
        {
            "Content-Security-Policy": f"{content_policy()}; frame-ancestors 'none'",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "no-store",
        }
    )
    return response


def _refusal(site: Site, request: Request, error: Exception) -> Response:
    code, message = _status_and_message(error)
    if request.url.path.startswith("/api/"):
        return JSONResponse({"error": message}, code)
    return HTMLResponse(site.page("problem.html", code=code, message=message), code)


def _status_and_message(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException(status_code=405):
            return 405, "This view only reads."
        case HTTPException():
            return error.status_code, "There is no such page."
        case RequestValidationError():
            return 422, " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
        case InputError():
            return 404, error_words(error)
        case EvidenceError():
            return 409, error_words(error)
    return 503, error_words(error)


def _api(site: Site) -> APIRouter:
    api = APIRouter(prefix="/api", generate_unique_id_function=lambda route: route.name)

    @api.get("/models")
    def models() -> list[ModelState]:
        """Each model's latest decision, with today's waivers and reviews."""
        return overview(site.page_reader()).models

    @api.get("/history")
    def history(model: str | None = None) -> list[Entry]:
        """One model's records, or every model's, oldest first."""
        return site.history(model)

    @api.get("/records/{reference}/downloads/{name}", response_class=Response)
    def file(reference: str, name: str) -> Response:
        """One of report.html, report.pdf, bundle.zip, record.json, measurements.csv, summary.json, report.md,
        oscal.json, cyclonedx.json and junit.xml."""
        reader = cached(site.reader)
        found = reader.find(reference)
        content = download(reader, site.path, found, name)
        headers = {"Content-Disposition": f'attachment; filename="{found.id[:12]}-{name}"'}
        return Response(content, headers=headers, media_type=mimetypes.guess_type(name)[0] or "text/plain")

    @api.get("/records/{reference:path}", response_model=Record)
    def record(reference: str) -> HandedOn:
        """A record, by its id, a unique prefix or MODEL@WINDOW, less what is private."""
        return handed_on(site.reader.find(reference), site.reader)

    @api.get("/diff", response_model=Diff)
    def diff(old: str, new: str) -> HandedOnDiff:
        """Any two records."""
        return handed_on_diff(site.reader, site.reader.find(old), site.reader.find(new))

    @api.get("/reviews")
    def reviews() -> list[OpenReview]:
        """The findings that wait for a review."""
        return overview(site.page_reader()).reviews

    @api.get("/waivers")
    def waivers() -> list[WaiverState]:
        """The waivers in force, the first to expire first."""
        return overview(site.page_reader()).waivers

    @api.get("/verification")
    def verification() -> Checked:
        """Whether the log holds."""
        return site.verifier()

    return api


def _pages(site: Site) -> APIRouter:
    pages = APIRouter(default_response_class=HTMLResponse)

    @pages.get("/")
    def front() -> str:
        checked = site.verifier()
        found = overview(site.page_reader())
        return site.page("front.html", place=site.path.resolve().name, checked=checked, overview=found)

    @pages.get("/history")
    def history(model: str | None = None, page: int = 1) -> str:
        entries = site.history(model)[::-1]
        last = max(1, math.ceil(len(entries) / _PAGE_SIZE))
        page = min(max(page, 1), last)
        shown = entries[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE]
        values = {"model": model, "entries": entries, "shown": shown, "page": page, "last": last}
        headed = headings(site.reader, shown)
        return site.page("history.html", checked=site.verifier(), headings=headed, **values)

    @pages.get("/records/{reference:path}")
    def record(reference: str) -> str:
        reader = site.page_reader()
        found = reader.find(reference)
        report = build_report(reader, found)
        return site.page("report.html", report=report, downloads=offered(site.path, found))

    @pages.get("/diff")
    def diff(old: str, new: str) -> str:
        before, after = site.reader.find(old), site.reader.find(new)
        found = handed_on_diff(site.reader, before, after)
        shown = handed_on(after)
        changes = changes_of(shown, found, diff_charts(shown, found))
        values = {"old": handed_on(before), "new": shown, "changes": changes, "entries": site.history(None)[::-1]}
        return site.page("diff.html", checked=site.verifier(), **values)

    return pages
