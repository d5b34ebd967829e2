"""The lists, in Horizon's tables. The URL holds the filter and the place."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from django import forms
from django.http import HttpRequest
from horizon import tables
from horizon.utils.functions import get_page_size

from cloudmanager_avail.dashboard.pages import base
from cloudmanager_avail.model import service
from cloudmanager_avail.model.records import Record


def column(title: str, cell: Callable[[Any], object]) -> Any:
    """A phone shows the title in each cell, and so has a copy of it there."""
    return tables.Column(
        lambda row: cell(row) or "",
        verbose_name=title,
        # That would sort only the rows of this page.
        sortable=False,
        cell_attributes_getter=lambda _cell: {"data-name": title},
    )


class Meta:
    """Horizon's tables do not inherit theirs, so each names this one."""

    template = "availability/table.html"


class Table(tables.DataTable):
    """Its rows are the API's records. A subclass names its columns."""

    empty = "Nothing matches."

    def __init__(
        self,
        request: HttpRequest,
        rows: Sequence[Any],
        without: Iterable[str] = (),
    ) -> None:
        super().__init__(request, rows, needs_form_wrapper=False)
        for name in without:
            del self.columns[name]
        self._numbers = {id(row): number for number, row in enumerate(rows)}
        self._before = self._after = -1

    def paged(self, offset: int, size: int, total: int) -> None:
        self._before = max(offset - size, 0) if offset else -1
        self._after = offset + size if offset + size < total else -1

    @property
    def footer(self) -> bool:
        return self.has_prev_data() or self.has_more_data()

    def get_object_id(self, datum: Any) -> str:
        return str(self._numbers[id(datum)])

    def get_object_display(self, datum: Any) -> None:
        return None

    def get_empty_message(self) -> str:
        return self.empty

    def has_prev_data(self) -> bool:
        return self._before >= 0

    def has_more_data(self) -> bool:
        return self._after >= 0

    def get_prev_pagination_string(self) -> str:
        return self._query(self._before)

    def get_pagination_string(self) -> str:
        return self._query(self._after)

    def _query(self, offset: int) -> str:
        query = self.request.GET.copy()
        query["offset"] = offset
        return str(query.urlencode())


def text(label: str, hidden: bool = False) -> Any:
    widget = forms.HiddenInput if hidden else forms.TextInput
    return forms.CharField(
        label=label,
        max_length=255,
        required=False,
        empty_value=None,
        widget=widget({"class": "form-control"}),
    )


def choice(label: str, choices: Iterable[tuple[str, str]]) -> Any:
    return forms.TypedChoiceField(
        label=label,
        choices=list(choices),
        required=False,
        empty_value=None,
        widget=forms.Select({"class": "form-control"}),
    )


class List(base.Page):
    template = "list.html"
    #: What a row is, in the singular.
    noun: str
    filters: type[forms.Form]

    def question(self, chosen: Record) -> service.Paged[Any]:
        raise NotImplementedError

    def table(self, rows: Sequence[Any]) -> Table:
        raise NotImplementedError

    def controls(self) -> Record:
        return {"filters": self.filters(self.request.GET)}

    def load(self) -> Record:
        form = self.filters(self.request.GET)
        if not form.is_valid():
            return {"noun": self.noun, "total": 0}
        typed = self.request.GET.get("offset", "")
        offset = int(typed) if typed.isdecimal() and len(typed) < 9 else 0
        asked = self.question(form.cleaned_data)
        size = get_page_size(self.request)

        def page() -> Record:
            place: Any = {"limit": size, "offset": offset}
            found: Record = self.client.call(
                dataclasses.replace(asked, **place)
            )
            return found

        # An order may have taken the last row off this page.
        if not (found := page())[asked.listed] and offset:
            offset = max(found["total"] - 1, 0) // size * size
            found = page()
        table = self.table(rows := found[asked.listed])
        table.paged(offset, size, found["total"])
        if any(form.cleaned_data.values()):
            table.empty = Table.empty
        return {
            "table": table,
            "noun": self.noun,
            "total": found["total"],
            "first": offset + 1,
            "last": offset + len(rows),
        }
