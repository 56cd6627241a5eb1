"""SQL that reads a cell as a date."""

from __future__ import annotations

from .spellings import Spelling

ORDERS = {"day-first": "%d/%m", "month-first": "%m/%d"}
ZONE = r":\d\d(\.\d+)? ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_TIMES = ("", "/%H:%M", "/%H:%M:%S", "/%I:%M/%p", "/%I:%M:%S/%p")
_NAMED_MONTHS = ("%d/%b", "%d/%B", "%b/%d", "%B/%d")
_SHORT_YEAR = r"'^(?:\d\d?|[A-Za-z]+)/\w+/(\d\d)(/|$)'"


def seconds(cell: str, order: str, spelling: Spelling) -> str:
    """Since 1970, or NULL."""
    iso = rf"regexp_replace(replace({cell}, '/', '-'), '^(\d+)[-.](\d+)$', '\1-\2-01')"
    iso = rf"regexp_replace({iso}, '^(\d+)\.(\d+)\.', '\1-\2-')"
    time = f"epoch(TRY_CAST({iso} AS TIMESTAMP))"
    if spelling.zoned is not None:  # DuckDB takes a zone only right after the seconds
        iso = rf"regexp_replace({iso}, '([ T]\d+:\d\d)( ?[Z+-])', '\1:00\2')"
        iso = rf"regexp_replace({iso}, ' ([Z+-][\d:]*)$', '\1')"
        time = f"if({has_zone(cell)}, epoch(TRY_CAST({iso} AS TIMESTAMPTZ)), {time})"
    formats = [
        f"{day}/{year}{clock}"
        for clock in _TIMES
        for day in (ORDERS[order], *_NAMED_MONTHS)
        for year in ("%y", "%Y")
    ]
    short, last = short_year(cell), spelling.last_year
    shift = f"coalesce({last} - ({last} - {short}) % 100 - (2068 - (2068 - {short}) % 100), 0)"
    written = f"epoch(try_strptime({_slashed(cell)}, {formats}) + to_years({shift}))"
    return rf"if(regexp_matches({cell}, '^\d{{4}}'), {time}, {written})"


def short_year(cell: str) -> str:
    """The year, if it has two digits."""
    return f"TRY_CAST(regexp_extract({_slashed(cell)}, {_SHORT_YEAR}, 1) AS INTEGER)"


def has_zone(cell: str) -> str:
    return f"regexp_matches({cell}, '{ZONE}')"


def _slashed(cell: str) -> str:
    return f"regexp_replace({cell}, '[-/., ]+', '/', 'g')"
