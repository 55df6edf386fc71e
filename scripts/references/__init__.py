"""The pages of the manual that scripts/write_references.py generates."""
