"""Sphinx's settings. Build the site with ``sphinx-build docs site``."""

import dataclasses
import inspect
import sys

from sphinx.util.inspect import stringify_signature

import polars_seq as ps

project = "polars_seq"
release = ps.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

myst_heading_anchors = 3
highlight_language = "none"
default_role = "py:obj"

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_show_copyright = False
html_copy_source = False
html_theme_options = {"top_of_page_buttons": []}
toc_object_entries_show_parents = "hide"

autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_google_docstring = False
napoleon_use_param = False
napoleon_use_rtype = False

# Autodoc names an entry after the module that it imports, so these give `df.seq.pam`.
NAMESPACES = {"df.seq": ps, "df.seq.plot": ps.plots, "expr.seq": ps.expressions}
sys.modules.update({"ps": ps, "ps.datasets": ps.datasets, **NAMESPACES})


def signature_as_called(app, kind, name, item, options, signature, returns):
    """Leave out the frame that a function is a method of, and the constructor of a result."""
    if dataclasses.is_dataclass(item):
        return "", None
    if name.rpartition(".")[0] in NAMESPACES:
        whole = inspect.signature(item)
        called = whole.replace(parameters=list(whole.parameters.values())[1:])
        return stringify_signature(called, show_annotation=False), None
    return None


def keep_colons(app, kind, name, item, options, lines):
    """Give an attribute an empty type, or napoleon takes all before its first colon for one."""
    if lines and kind in ("attribute", "property"):
        lines[0] = f": {lines[0]}"


def setup(app):
    app.connect("autodoc-process-docstring", keep_colons, priority=400)
    app.connect("autodoc-process-signature", signature_as_called)
