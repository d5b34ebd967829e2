project = "cloudmanager-avail"
author = "The cloudmanager-avail developers"
extensions = [
    "cliff.sphinxext",
    "oslo_config.sphinxext",
    "reno.sphinxext",
    "sphinx.ext.autodoc",
]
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
    ("reference/agent", f"{project}-agent", "write VM states", author, 8),
    (
        "reference/controller",
        f"{project}-controller",
        "recover hosts",
        author,
        8,
    ),
]
