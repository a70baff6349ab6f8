"""Clients for the plugin's own routes."""

import json
from typing import Any

from tempest import config
from tempest.lib.services.compute import base_compute_client

CONF = config.CONF


class DevicesClient(base_compute_client.BaseComputeClient):
    def __init__(self, manager: Any) -> None:
        super().__init__(
            manager.auth_provider,
            **{
                **config.service_client_config(),
                **config.service_client_config('compute'),
            },
        )

    def get_headers(self) -> dict[str, str]:
        return {**super().get_headers(), 'X-Outfitter-API-Version': '1.1'}

    def list_devices(self, server_id: str) -> Any:
        response, body = self.get(f'servers/{server_id}/devices')
        self.expected_success(200, response.status)
        return json.loads(body)['devices']

    def set_tag(self, server_id: str, device_id: str, tag: str | None) -> Any:
        response, body = self.put(
            f'servers/{server_id}/devices/{device_id}',
            json.dumps({'device': {'tag': tag}}),
        )
        self.expected_success(200, response.status)
        return json.loads(body)['device']
