# The settings of Zensical, which builds the manual: `zensical serve` or `zensical build`.
site_name: keras_deepconv
site_description: Use, train, evaluate and serve GoogLeNet and VGG A-E on Keras 3 and TensorFlow
strict: true
use_directory_urls: false  # So that the built pages also open from a disk.
theme:
  font: false
  features: [content.code.copy]
nav:
  - Start: index.md
  - Networks: networks.md
  - Weights: weights.md
  - Moving from Keras or torchvision: moving.md
  - Predicting and evaluating: evaluation.md
  - Your own models and data: own_models_and_data.md
  - How your Keras model is run: keras_models.md
  - Data: data.md
  - Transfer: transfer.md
  - Features: features.md
  - Training: training.md
  - Localisation and detection: boxes.md
  - Serving: serving.md
  - The papers: papers.md
  - Speed: speed.md
  - API: api.md
  - Contributing: contributing.md
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warnings: false}
            extensions: [docs/griffe_examples.py]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
