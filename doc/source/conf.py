import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "_ext"))

project = "cloudmanager-avail"
author = "The cloudmanager-avail developers"
extensions = [
    "cliff.sphinxext",
    "incident_states",
    "oslo_config.sphinxext",
    "sphinx.ext.autodoc",
]
# reno reads the notes from git, which an sdist lacks.
if (Path(__file__).parents[2] / ".git").exists():
    extensions.append("reno.sphinxext")
else:
    exclude_patterns = ["reference/releases.rst"]
    suppress_warnings = ["toc.excluded"]
graphviz_output_format = "svg"
html_show_copyright = False
html_theme_options = {"page_width": "1100px"}
autodoc_member_order = "bysource"
autoprogram_cliff_application = project
autoprogram_cliff_ignored = [
    "--fit-width",
    "--help",
    "--max-width",
    "--noindent",
    "--prefix",
    "--print-empty",
    "--quote",
    "--sort-ascending",
    "--sort-column",
    "--sort-descending",
    "--variable",
]
man_pages = [
    ("reference/cli", project, "operate host recovery", author, 1),
    ("reference/services", f"{project}-agent", "write VM states", author, 8),
    (
        "reference/services",
        f"{project}-controller",
        "recover hosts",
        author,
        8,
    ),
    ("reference/services", f"{project}-api", "serve the API", author, 8),
    (
        "admin/masakari",
        f"{project}-masakari-verify",
        "the storage check inside Masakari",
        author,
        1,
    ),
]
