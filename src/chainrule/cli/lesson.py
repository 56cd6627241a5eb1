"""``chainrule lesson``."""

from argparse import Namespace

from ..data.wording import suggestion
from ..explain import LESSONS, lesson_html
from ..io import atomic_write
from ..nn.checks import whole
from .paths import page_path
from .printing import command_line, show, tell


def run(arguments: Namespace) -> None:
    if arguments.name is None:
        width = max(map(len, LESSONS))
        show("\n".join(f"{name:{width}}  {title}" for name, title in LESSONS.items()))
        if arguments.out is None:
            tell(f"Next: {command_line('lesson', next(iter(LESSONS)))}")
            return
    name = (arguments.name or next(iter(LESSONS))).lower()
    if name not in LESSONS:
        raise ValueError(f"there is no lesson {name!r}; {suggestion(name, LESSONS)}")
    with page_path(arguments.out, name, []) as path:
        atomic_write(path, lesson_html(name, whole("seed", arguments.seed, 0)).encode())
