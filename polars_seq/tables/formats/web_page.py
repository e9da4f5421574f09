"""A table as a web page, which needs no script and no network."""

import jinja2

from polars_seq.tables.grid import Grid

_PAGE = """\
<!doctype html>
<html>
<head>
<meta charset="utf-8">
<title>{{ grid.title or "Table" }}</title>
<style>
body { font: 11pt "Times New Roman", serif; margin: 2em; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
caption { font-weight: bold; padding-bottom: 0.5em; text-align: left; }
th, td { font-weight: normal; padding: 0.1em 0.6em; vertical-align: top; }
thead { border-bottom: 1px solid; border-top: 2px solid; }
tbody { border-bottom: 2px solid; }
.l { text-align: left; }
.c { text-align: center; white-space: nowrap; }
.r { text-align: right; white-space: nowrap; }
.spanner { border-bottom: 1px solid; }
.ruled { border-top: 1px solid; }
.indented > :first-child { padding-left: 1.6em; }
p { font-size: 10pt; margin: 0.4em 0; max-width: 50em; }
</style>
</head>
<body>
<table>
{% if grid.title %}
<caption>{{ grid.title }}</caption>
{% endif %}
<thead>
{% for row in grid.headings[:-1] %}
<tr>
{% for text, span in row %}
<th colspan="{{ span }}" class="c{{ ' spanner' if text }}">{{ text }}</th>
{% endfor %}
</tr>
{% endfor %}
<tr>
{% for heading in grid.headings[-1] %}
<th scope="col" class="{{ grid.alignment[loop.index0] }}">{{ heading.text }}</th>
{% endfor %}
</tr>
</thead>
<tbody>
{% for row in grid.rows %}
<tr class="{{ 'indented' if row.indented }}{{ 'ruled' if row.ruled }}">
{% for text in row.cells %}
<td class="{{ grid.alignment[loop.index0] }}"
{%- if row.cells | length == 1 %} colspan="{{ grid.alignment | length }}"{% endif %}>{{ text }}</td>
{% endfor %}
</tr>
{% endfor %}
</tbody>
</table>
{% for note in grid.notes %}
<p>{{ note }}</p>
{% endfor %}
</body>
</html>
"""


def as_html(grid: Grid) -> bytes:
    page: jinja2.Template = jinja2.Template(_PAGE, autoescape=True, trim_blocks=True)
    return page.render(grid=grid).encode()
