"""The two kinds of page: one that shows, and one that asks before an order."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.cache import add_never_cache_headers
from django.views import View
from horizon import messages
from horizon.utils.http import is_ajax

from cloudmanager_avail.dashboard import api
from cloudmanager_avail.errors import ApiError
from cloudmanager_avail.model import service
from cloudmanager_avail.model.records import Record

PAGE_SIZE = 50


class Page(View):
    title: str
    template: str
    #: Zero, for a page that does not refresh.
    refresh_seconds = 5

    def load(self) -> Record:
        """Return what the template shows. Raises ApiError."""
        raise NotImplementedError

    def begin(self) -> Record:
        self.may = api.permissions(self.request)
        self.client = api.client(self.request)
        return self.load() | {"may": self.may}

    def get(self, request: HttpRequest, **_path: object) -> HttpResponse:
        try:
            return self.render(self.template, self.begin())
        except ApiError as error:
            return self.render("frame.html", {"failure": error})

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

    def paged(self, asked: service.Paged[Any]) -> Record:
        """Ask for one row too many, which shows whether more follow."""
        query = self.request.GET.copy()
        marker = query.pop("marker", [None])[-1]
        asked = dataclasses.replace(asked, limit=PAGE_SIZE + 1, marker=marker)  # type: ignore[call-arg]
        rows = self.client.call(asked)
        rows = rows if asked.route.key else rows["outages"]
        links = {"first": f"?{query.urlencode()}" if marker else None}
        if len(rows) > PAGE_SIZE:
            query["marker"] = asked.MARKER.format(**rows[PAGE_SIZE - 1])
            links["next"] = f"?{query.urlencode()}"
        return {"rows": rows[:PAGE_SIZE], "links": links}


@dataclasses.dataclass(frozen=True)
class Question:
    order: service.Operation[Any]
    title: str
    #: What will happen, a paragraph each.
    effects: Sequence[str]
    button: str
    done: str
    #: The page to which both the answer and "Cancel" lead, and its arguments.
    page: Sequence[str] = ("overview:index",)
    #: Its cleaned values become fields of the order.
    form: Callable[..., forms.Form] = forms.Form
    dangerous: bool = True

    @property
    def back(self) -> str:
        name, *arguments = self.page
        return str(reverse(f"horizon:availability:{name}", args=arguments))


class Order(Page):
    """GET only asks. POST, which Django guards against forgery, orders."""

    title, template, refresh_seconds = "Confirm", "question.html", 0

    def question(self) -> Question:
        raise NotImplementedError

    def load(self) -> Record:
        question, posted = self.question(), self.request.method == "POST"
        return {
            "page_title": question.title,
            "question": question,
            "allowed": question.order.route.name in self.may,
            "form": question.form(self.request.POST if posted else None),
        }

    def post(self, request: HttpRequest, **_path: object) -> HttpResponse:
        try:
            found = self.begin()
        except ApiError as error:
            return self.render("frame.html", {"failure": error, "unsent": 1})
        question, form = found["question"], found["form"]
        if form.is_valid():
            try:
                order = dataclasses.replace(
                    question.order, **form.cleaned_data
                )
                self.client.call(order)
            except ApiError as error:
                found["refusal"] = error
            else:
                messages.success(request, question.done)
                return redirect(question.back)
        return self.render(self.template, found)
