"""Reservations and allocations, as Placement has them now.

Nova's provider tree is a cache that can be minutes old, so it is not asked.
"""

import dataclasses
from typing import Any

from keystoneauth1 import exceptions as keystone_exceptions
from openstack import exceptions as sdk_exceptions
from oslo_context import context as oslo_context

from nova_plugin.one_time_use import records

# The first version with consumer generations.
_VERSION = '1.28'


class PlacementError(Exception):
    """Placement did not answer, or refused. A write may have been made."""


class Conflict(PlacementError):
    """A write was not made, because of another writer's."""


class NoInventory(PlacementError):
    """Nova has made a provider, and has yet to write what it has."""


@dataclasses.dataclass(frozen=True)
class Provider:
    uuid: str
    generation: int


@dataclasses.dataclass(frozen=True)
class Inventory:
    provider: str
    body: dict[str, Any]

    @property
    def is_reserved(self) -> bool:
        classes = self.body['inventories'].values()
        return all(x['reserved'] >= x['total'] for x in classes)

    @property
    def version(self) -> records.Reservation:
        return records.Reservation(
            self.provider,
            ','.join(sorted(self.body['inventories'])),
            self.body['resource_provider_generation'],
        )


@dataclasses.dataclass(frozen=True)
class Allocation:
    providers: frozenset[str]
    project_id: str | None


@dataclasses.dataclass(frozen=True)
class Placement:
    #: Nova's report client.
    client: Any

    def providers(self, root: str) -> dict[str, Provider]:
        """Return a compute node's providers, by name."""
        body = self._request('get', f'/resource_providers?in_tree={root}')
        return {
            x['name']: Provider(x['uuid'], x['generation'])
            for x in body['resource_providers']
        }

    def inventory(self, provider: str) -> Inventory:
        body = self._request('get', _inventories(provider))
        if not body['inventories']:
            raise NoInventory(f'Provider {provider} has no inventory.')
        return Inventory(provider, body)

    def reserve(self, inventory: Inventory, reserved: bool) -> Inventory:
        """Reserve all or none, unless the provider has changed meanwhile."""
        provider = inventory.provider
        classes = {
            name: {**x, 'reserved': x['total'] if reserved else 0}
            for name, x in inventory.body['inventories'].items()
        }
        self.client.invalidate_resource_provider(provider, cacheonly=True)
        body = {**inventory.body, 'inventories': classes}
        return Inventory(
            provider, self._request('put', _inventories(provider), body)
        )

    def is_allocated(self, provider: str) -> bool:
        body = self._request(
            'get', f'/resource_providers/{provider}/allocations'
        )
        return bool(body['allocations'])

    def allocation(self, consumer: str) -> Allocation:
        body = self._request('get', f'/allocations/{consumer}')
        return Allocation(
            frozenset(body['allocations']), body.get('project_id')
        )

    def reallocate(self, consumer: str, old: str, new: str) -> None:
        """Move what a consumer has of one provider to another."""
        url = f'/allocations/{consumer}'
        body = self._request('get', url)
        if old not in body['allocations']:
            raise PlacementError(f'{consumer} has nothing of provider {old}.')
        body['allocations'][new] = body['allocations'].pop(old)
        self.client.invalidate_resource_provider(new, cacheonly=True)
        self._request('put', url, body)

    def _request(self, method: str, url: str, *body: object) -> Any:
        context = oslo_context.get_current()
        try:
            response = getattr(self.client, method)(
                url,
                *body,
                version=_VERSION,
                global_request_id=context and context.global_id,
            )
        except (
            keystone_exceptions.ClientException,
            sdk_exceptions.SDKException,
        ) as exc:
            raise PlacementError(f'Placement did not answer: {exc}') from exc
        status = response.status_code
        if status >= 300:
            raise (Conflict if status == 409 else PlacementError)(
                f'Placement answered {method.upper()} {url} with {status}: '
                f'{response.text}'
            )
        return response.json() if response.content else None


def _inventories(provider: str) -> str:
    return f'/resource_providers/{provider}/inventories'
