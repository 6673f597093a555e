"""kubernetes.yaml against the schemas of Kubernetes itself and of the Dask operator."""

import json
import os
from pathlib import Path

import jsonschema
import pytest
import yaml
from referencing import Registry, Resource

from tests.deployments.network import INFRA

pytestmark = pytest.mark.deployment

RESOURCES = list(yaml.safe_load_all((INFRA / "kubernetes.yaml").read_text()))


def strict(schema):
    """Refuse unknown fields, which the API server would drop without a word."""
    if isinstance(schema, dict):
        schema = {name: strict(it) for name, it in schema.items()}
        if schema.get("type") == "object" and "properties" in schema:
            return {"additionalProperties": False} | schema
    return schema


def validator_of(resource):
    if "BOWDIST_SCHEMAS" not in os.environ:
        pytest.skip("`make test-deployments` installs the schemas")
    schemas, kind = Path(os.environ["BOWDIST_SCHEMAS"]), resource["kind"].lower()
    group, version = resource["apiVersion"].split("/")
    if group == "kubernetes.dask.org":
        definition = yaml.safe_load(next(schemas.rglob(f"crds/{kind}.yaml")).read_text())
        (own,) = (it for it in definition["spec"]["versions"] if it["name"] == version)
        schema = strict(own["schema"]["openAPIV3Schema"])
        schema["properties"] |= dict.fromkeys(["apiVersion", "kind", "metadata"], True)
        return jsonschema.Draft202012Validator(schema)
    folder = max(schemas.glob("kubernetes_validate/*/v*-strict"))
    names = f"{kind}-{group.partition('.')[0]}-{version}.json", "_definitions.json"
    documents = [json.loads((folder / it).read_text()) for it in names]
    registry = list(map(Resource.from_contents, documents)) @ Registry()
    return jsonschema.Draft202012Validator(documents[0], registry=registry)


@pytest.mark.parametrize("resource", RESOURCES, ids=lambda it: it["kind"])
def test_a_resource_fits_its_schema_and_a_misspelt_one_does_not(resource):
    validator = validator_of(resource)
    validator.validate(resource)
    misspelt = json.dumps(resource).replace('"image"', '"imgae"').replace("matchLabels", "labels")
    assert not validator.is_valid(json.loads(misspelt))
