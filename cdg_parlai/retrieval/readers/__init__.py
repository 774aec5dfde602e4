"""A reader for each format. Each fills the model in `retrieval/document.py`."""
