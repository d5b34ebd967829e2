"""The two kinds of page: one that shows, and one that asks before an order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.views import View
from horizon import messages
from horizon.utils.http import is_ajax

from cloudmanager_avail.client.http import HttpClient
from cloudmanager_avail.dashboard import api
from cloudmanager_avail.errors import ApiError
from cloudmanager_avail.model.records import Record

PAGE_SIZE = 50


def address(name: str, *arguments: object) -> str:
    return str(reverse(f"horizon:availability:{name}", args=arguments))


class Page(View):
    title: str
    template: str
    #: Zero, for a page that does not refresh.
    refresh_seconds = 5

    def load(self, client: HttpClient) -> Record:
        """Return what the template shows. Raises ApiError."""
        raise NotImplementedError

    def get(self, request: HttpRequest, **_path: object) -> HttpResponse:
        try:
            self.may = api.permissions(request)
            found = self.load(api.client(request)) | {"may": self.may}
        except ApiError as error:
            return self.render("frame.html", {"failure": error})
        return self.render(self.template, found)

    def render(self, template: str, found: Record) -> HttpResponse:
        request = self.request
        context = {
            "outer": "availability/bare.html" if is_ajax(request) else None,
            "page_title": self.title.format(**self.kwargs),
            "refresh_seconds": self.refresh_seconds,
        }
        response = render(request, f"availability/{template}", context | found)
        # Going back must not show an old "protected".
        add_never_cache_headers(response)
        return response

    def paged(self, rows: Sequence[Record], marker: str) -> Record:
        """`rows` has one too many if more follow."""
        query = self.request.GET.copy()
        is_later = bool(query.pop("marker", None))
        links = {"first": f"?{query.urlencode()}" if is_later else None}
        if len(rows) > PAGE_SIZE:
            query["marker"] = marker.format(**rows[PAGE_SIZE - 1])
            links["next"] = f"?{query.urlencode()}"
        return {"rows": rows[:PAGE_SIZE], "links": links}


@dataclass(frozen=True)
class Question:
    title: str
    #: What will happen, a paragraph each.
    effects: Sequence[str]
    button: str
    permission: str
    #: Where both the answer and "Cancel" lead.
    back: str
    #: Takes the form's values, and gives the order.
    give: Callable[..., object]
    done: str
    form: Callable[..., forms.Form] = forms.Form
    dangerous: bool = False


class Order(Page):
    """GET only asks. POST, which Django guards against forgery, orders."""

    title, template, refresh_seconds = "Confirm", "question.html", 0

    def question(self, client: HttpClient) -> Question:
        raise NotImplementedError

    def load(self, client: HttpClient) -> Record:
        return self._asking(self.question(client), None)

    def post(self, request: HttpRequest, **_path: object) -> HttpResponse:
        try:
            self.may = api.permissions(request)
            question = self.question(api.client(request))
            found = self._asking(question, request.POST)
        except ApiError as error:
            return self.render("frame.html", {"failure": error, "unsent": 1})
        if found["form"].is_valid():
            try:
                question.give(**found["form"].cleaned_data)
            except ApiError as error:
                found["refusal"] = error
            else:
                messages.success(request, question.done)
                return redirect(question.back)
        return self.render(self.template, found)

    def _asking(self, question: Question, typed: Any) -> Record:
        return {
            "page_title": question.title,
            "question": question,
            "allowed": question.permission in self.may,
            "form": question.form(typed),
        }
