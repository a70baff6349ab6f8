"""Clients for the plugin's own routes."""

from collections.abc import Iterator
import json
from typing import Any
from urllib import parse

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
    version = '1.5'

    def list_pages(self, **filters: object) -> Iterator[Any]:
        return self._pages('otu-devices', 'otu_devices', filters)

    def list_devices(self) -> list[Any]:
        return [device for page in self.list_pages() for device in page]

    def list_uses(self, **filters: object) -> list[Any]:
        pages = self._pages('otu-history', 'uses', filters)
        return [use for page in pages for use in page]

    def show_device(self, device: dict[str, Any]) -> Any:
        return self._get(self._path(device), 'otu_device')

    def clean_device(self, device: dict[str, Any]) -> Any:
        return self._act(device, 'clean', None, 202)

    def release_device(self, device: dict[str, Any], reason: str) -> Any:
        return self._act(device, 'release', json.dumps({'reason': reason}))

    def retire_device(self, device: dict[str, Any], reason: str) -> Any:
        return self._act(device, 'retire', json.dumps({'reason': reason}))

    def _path(self, device: dict[str, Any]) -> str:
        return f'otu-devices/{device["host"]}/{device["id"]}'

    def _act(
        self,
        device: dict[str, Any],
        action: str,
        request: str | None,
        status: int = 200,
    ) -> Any:
        response, body = self.post(f'{self._path(device)}/{action}', request)
        self.expected_success(status, response.status)
        return json.loads(body)['otu_device']

    def _pages(
        self, path: str, key: str, filters: dict[str, object]
    ) -> Iterator[Any]:
        query = parse.urlencode(filters)
        while True:
            response, body = self.get(f'{path}?{query}')
            self.expected_success(200, response.status)
            page = json.loads(body)
            yield page[key]
            links = {
                link['rel']: link['href']
                for link in page.get(f'{key}_links', [])
            }
            if 'next' not in links:
                return
            query = parse.urlsplit(links['next']).query


class FlavorSchedulingClient(_Client):
    version = '1.5'

    def explain(self, flavor_id: str) -> Any:
        return self._get(f'flavors/{flavor_id}/explanation', 'explanation')

    def show_capacity(self, flavor_id: str) -> Any:
        return self._get(f'flavors/{flavor_id}/capacity', 'capacity')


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
