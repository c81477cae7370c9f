"""Generates the API's TypeScript types from its schema. `make types` runs this."""

import json
import subprocess

from app.api.factory import create_app
from app.settings import Settings
from tests.support.processes import ROOT
from tests.support.servers import missing

MODULES = ROOT / "tests" / "node" / "node_modules"
TYPES = ROOT / "app" / "web" / "deepcf.d.ts"


def node_modules():
    return MODULES if MODULES.exists() else missing("What tests/node/package.json names")


def generated_types():
    schema = json.dumps(create_app(Settings(_env_file=None)).openapi())
    # Otherwise a field with a default would be required in a request.
    command = [node_modules() / ".bin" / "openapi-typescript", "--default-non-nullable=false"]
    return subprocess.run(command, input=schema, text=True, capture_output=True, check=True).stdout


if __name__ == "__main__":
    TYPES.write_text(generated_types())
