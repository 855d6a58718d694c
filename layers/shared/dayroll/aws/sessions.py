"""A boto3 session whose first client is quicker to make. Most of that time is spent on files."""

import gzip
from functools import cache, partial
from pathlib import Path
from typing import Any

import boto3
import botocore.session
import msgspec
from botocore.loaders import JSONFileLoader, Loader, create_loader


class _ModelFiles(JSONFileLoader):
    def load_file(self, file_path: str) -> Any:
        """botocore's own loader builds an OrderedDict for each object, which is slower."""
        if (plain := Path(f"{file_path}.json")).is_file():
            return msgspec.json.decode(plain.read_bytes())
        if (packed := Path(f"{file_path}.json.gz")).is_file():
            return msgspec.json.decode(gzip.decompress(packed.read_bytes()))
        return None


def new_session() -> boto3.Session:
    core = botocore.session.get_session()
    core.register_component("data_loader", _loader(core.get_config_variable("data_path")))
    return boto3.Session(botocore_session=core)


@cache
def _loader(data_path: str | None) -> Loader:
    """Sessions share a loader, and so parse each of AWS's service models once."""
    loader = create_loader(data_path)
    loader.file_loader = _ModelFiles()
    vars(loader)["list_available_services"] = partial(_service_names, loader)
    return loader


def _service_names(loader: Loader, type_name: str) -> list[str]:
    """botocore would open every service's folder, only to check that the one asked for exists."""
    if type_name not in ("service-2", "endpoint-rule-set-1"):  # Every service has these two.
        return Loader.list_available_services(loader, type_name)
    names = {entry.name for folder in set(loader.search_paths) for entry in Path(folder).glob("*")}
    return sorted(name for name in names if "." not in name and not name.startswith("_"))
