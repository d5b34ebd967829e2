"""The two kinds of page: one that shows, and one that asks before an order."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.cache import add_never_cache_headers
from django.utils.http import url_has_allowed_host_and_scheme
from django.views import View
from horizon import messages
from horizon.utils.http import is_ajax

from cloudmanager_avail.dashboard import api
from cloudmanager_avail.errors import ApiError
from cloudmanager_avail.model import records, service
from cloudmanager_avail.model.records import Record


class Page(View):
    title: str
    template: str
    #: Zero, for a page that does not refresh.
    refresh_seconds = 5

    def load(self) -> Record:
        """Return what the template shows. Raises ApiError."""
        raise NotImplementedError

    def controls(self) -> Record:
        """Return what it shows even then."""
        return {}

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
        context = self.controls() | {
            "outer": "availability/bare.html" if is_ajax(request) else None,
            "page_title": self.title.format(**self.kwargs),
            "refresh_seconds": self.refresh_seconds,
        }
        response = render(request, f"availability/{template}", context | found)
        # Going back must not show an old "protected".
        add_never_cache_headers(response)
        return response


@dataclasses.dataclass(frozen=True)
class Question:
    order: service.Operation[Any]
    title: str
    #: What will happen, a paragraph each.
    effects: Sequence[str]
    button: str
    #: What happens next. It may go by the first of the order's results.
    done: str | Callable[[Any], str]
    #: Where the answer and "Cancel" lead, unless a list has sent us here.
    back: str
    #: Its cleaned values become fields of the order.
    form: Callable[..., forms.Form] = forms.Form
    dangerous: bool = True
    #: False if things have moved on since its button was shown.
    helps: bool = True


class Order(Page):
    """GET only asks. POST, which Django guards against forgery, orders."""

    title, template, refresh_seconds = "Confirm", "question.html", 0

    def question(self) -> Question:
        raise NotImplementedError

    def load(self) -> Record:
        question, posted = self.question(), self.request.method == "POST"
        back = self.request.GET.get("next", "")
        is_ours = back[:1] == "/" and url_has_allowed_host_and_scheme(
            back, None
        )
        form = question.form(self.request.POST if posted else None)
        for field in form.fields.values():
            if not isinstance(field, forms.BooleanField):
                field.widget.attrs["class"] = "form-control"
        return {
            "page_title": question.title,
            "question": question,
            "allowed": question.order.route.name in self.may,
            "back": back if is_ours else question.back,
            "form": form,
        }

    def post(self, request: HttpRequest, **_path: object) -> HttpResponse:
        try:
            found = self.begin()
        except ApiError as error:
            return self.render("frame.html", {"failure": error, "unsent": 1})
        question, form = found["question"], found["form"]
        if not (question.helps and form.is_valid()):
            return self.render(self.template, found)
        order = dataclasses.replace(question.order, **form.cleaned_data)
        try:
            result = api.client(request, api.PATIENT).call(order)[0]
        except ApiError as error:
            return self.render(self.template, found | {"refusal": error})
        done = question.done
        if result.get("leader", True) or result.get("closed_at"):
            messages.success(request, done(result) if callable(done) else done)
        else:
            messages.warning(request, records.UNLED)
        return redirect(found["back"])


class TypedName(forms.Form):
    """For an order that could do great harm to the wrong host."""

    typed = forms.CharField(label="Type the host's name to go on")

    def __init__(self, wanted: str, data: Any) -> None:
        super().__init__(data)
        self._wanted = wanted

    def clean(self) -> None:
        """The name is only checked, and is no field of the order."""
        typed = self.cleaned_data.pop("typed", None)
        if typed and typed.lower() != self._wanted.lower():
            self.add_error("typed", f"That is not {self._wanted}.")
