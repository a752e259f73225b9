"""A link to ``../tests/file.py#name`` opens that file's source at the function, as a page."""

import re
from pathlib import Path

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer
from sphinx.util.logging import getLogger

LINK = re.compile(r"\[([^\]]+)\]\(\.\./((?:tests|advord)/[\w/]+)\.py#(\w+)\)")


def source_of(app, stem):
    path = Path(app.srcdir, f"{stem}.py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def rewrite_links(app, docname, source):
    def anchor(match):
        text, stem, name = match.groups()
        code = source_of(app, stem)
        app.env.note_dependency(f"{stem}.py")
        found = re.search(rf"^(def|class) {name}\b", code, re.MULTILINE)
        if not found:
            getLogger(__name__).warning(f"{stem}.py does not define {name}", location=docname)
            return text
        line = code.count("\n", 0, found.start()) + 1
        return f'<a href="../source/{stem}.html#L-{line}" title="{name}">{text}</a>'

    source[0] = LINK.sub(anchor, source[0])


def source_pages(app):
    pages = (page.read_text(encoding="utf-8") for page in Path(app.srcdir, "docs").glob("*.md"))
    for stem in sorted({link[2] for page in pages for link in LINK.finditer(page)}):
        code = highlight(source_of(app, stem), PythonLexer(), HtmlFormatter(lineanchors="L"))
        context = {"title": f"{stem}.py", "body": f"<h1>{stem}.py</h1>{code}"}
        yield f"source/{stem}", context, "page.html"


def setup(app):
    app.connect("source-read", rewrite_links)
    app.connect("html-collect-pages", source_pages)
