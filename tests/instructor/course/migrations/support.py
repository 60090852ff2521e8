"""Helpers for tests that migrate the courses archived in this directory."""

import tarfile
from pathlib import Path


def extract_archive(file_name, destination):
    with tarfile.open(Path(__file__).with_name(file_name)) as archive:
        archive.extractall(destination, filter="data")
    return destination
