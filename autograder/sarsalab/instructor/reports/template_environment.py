"""The Jinja environment that renders every HTML page."""

from functools import cache
from pathlib import Path

import jinja2

from sarsalab.rendering.terminal import format_points

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


@cache
def get_template_environment() -> jinja2.Environment:
    """Return the shared environment, which escapes every value that is not `Markup`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["format_points"] = format_points
    return environment
