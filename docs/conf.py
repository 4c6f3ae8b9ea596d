"""Builds the manual as a site: `sphinx-build -W -c docs . site`, from the top folder."""

project = "temporal-scaffold"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["*.md", "docs", "docs/*.md"]
html_theme = "furo"
myst_heading_anchors = 3
default_role = "literal"  # docstrings mark code as Markdown does
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {"exclude-members": "model_config, model_post_init"}
napoleon_use_ivar = True
