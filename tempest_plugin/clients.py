"""Clients for the plugin's own routes."""

import json
from typing import Any

from tempest import config
from tempest.lib.common import rest_client
from tempest.lib.services.compute import base_compute_client

CONF = config.CONF


class _Client(base_compute_client.BaseComputeClient):
    version: str

    def __init__(self, manager: Any) -> None:
        super().__init__(
            manager.auth_provider,
            **{
                **config.service_client_config(),
                **config.service_client_config('compute'),
            },
        )

    def get_headers(self) -> dict[str, str]:
        return {
            **super().get_headers(),
            'X-Outfitter-API-Version': self.version,
        }

    def _get(self, path: str, key: str) -> Any:
        response, body = self.get(path)
        self.expected_success(200, response.status)
        return json.loads(body)[key]


class DevicesClient(_Client):
    version = '1.1'

    def list_devices(self, server_id: str) -> Any:
        return self._get(f'servers/{server_id}/devices', 'devices')

    def set_tag(self, server_id: str, device_id: str, tag: str | None) -> Any:
        response, body = self.put(
            f'servers/{server_id}/devices/{device_id}',
            json.dumps({'device': {'tag': tag}}),
        )
        self.expected_success(200, response.status)
        return json.loads(body)['device']


class OtuDevicesClient(_Client):
    version = '1.2'

    def list_devices(self) -> Any:
        return self._get('otu-devices', 'otu_devices')

    def show_device(self, device: dict[str, Any]) -> Any:
        return self._get(
            f'otu-devices/{device["host"]}/{device["id"]}', 'otu_device'
        )


class ExtraSpecsClient(_Client):
    version = '1.3'

    def list_definitions(self) -> Any:
        return self._get('extra-specs', 'extra_specs')

    def show_definition(self, key: str) -> Any:
        return self._get(f'extra-specs/{key}', 'extra_spec')

    def set_specs(
        self, flavor_id: str, specs: dict[str, str], mode: str | None
    ) -> Any:
        """Return the response's warnings, if it has any."""
        query = f'?validation={mode}' if mode else ''
        response, _ = self.post(
            f'flavors/{flavor_id}/os-extra_specs{query}',
            json.dumps({'extra_specs': specs}),
        )
        self.expected_success(200, response.status)
        return response.get('warning')

    def check_flavor(self, **flavor: object) -> Any:
        response, body = self.post(
            'flavor-checks', json.dumps({'flavors': [flavor]})
        )
        self.expected_success(200, response.status)
        return json.loads(body)['flavors'][0]['findings']


class BaremetalClient(rest_client.RestClient):
    def __init__(self, manager: Any) -> None:
        super().__init__(
            manager.auth_provider,
            'baremetal',
            CONF.identity.region,
            **config.service_client_config(),
        )

    def call(
        self, method: str, path: str, body: object = None, status: int = 200
    ) -> Any:
        response, text = self.request(
            method,
            f'v1/{path}',
            headers={
                **self.get_headers(),
                'OpenStack-API-Version': 'baremetal 1.55',
                'X-Outfitter-API-Version': '1.4',
            },
            body=None if body is None else json.dumps(body),
        )
        self.expected_success(status, response.status)
        return json.loads(text) if text else None
