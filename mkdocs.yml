site_name: stanreg
site_dir: results/site
strict: true
use_directory_urls: false
hooks: [tools/site_pages.py]
validation: { anchors: warn, unrecognized_links: warn, omitted_files: warn }
not_in_nav: |
  *-*.*.md
  LICENSE.md

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
extra_css: [wide.css]
markdown_extensions: [attr_list, tables, pymdownx.highlight, pymdownx.superfences, toc: { permalink: true }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false }
            filters: ["!^_"]
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - index.md
  - Starting: [install.md, start.md, tutorial.md, coming-from.md]
  - Whole analyses:
      [example-binary.md, example-counts.md, example-multilevel.md, example-survey.md, example-trial.md]
  - What goes in:
      [choosing.md, formulas.md, files.md, gaps.md, weights.md, groups.md, dependence.md, large-data.md]
  - What comes out: [answers.md, checking.md]
  - Reference: [command-line.md, reference.md, docstrings.md, limits.md, saved-format.md, CHANGELOG.md]
  - Methods: [models.md, priors.md, inference.md, performance.md, validation.md, data-README.md]
  - For maintainers: [code-map.md, extending.md]
