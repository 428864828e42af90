site_name: lanewise
site_description: Data-parallel kernels in Python, at native speed on CPUs and GPUs

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Examples: examples.md
  - Writing kernels:
      - The kernel language: language.md
      - NumPy inside kernels: array-values.md
      - Math, random numbers and collectives: math.md
      - Tiles and matrix units: tiles.md
  - Running kernels:
      - Arrays: arrays.md
      - Devices and launches: devices.md
      - GPUs: gpus.md
  - Built on kernels:
      - Parallel loops: parallel.md
      - Algorithms: algorithms.md
      - Gradients, PyTorch and JAX: gradients.md
  - Debugging and tuning:
      - Debugging: debugging.md
      - Performance: performance.md
      - Tuning, profiling and Dask: tools.md
  - Moving over:
      - From Numba: numba-cuda.md
      - From numba-dpex: moving-over.md
  - Reference and internals:
      - API reference: api.md
      - Architecture: architecture.md
      - Testing: testing.md

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2

extra_css: [style.css]
exclude_docs: |
  *.py
  __pycache__/
hooks: [docs/hooks.py]

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            show_bases: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_section_style: list
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
