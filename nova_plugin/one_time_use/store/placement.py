"""Reservations and allocations, as Placement has them now.

Nova's provider tree is a cache that can be minutes old, so it is not asked.
"""

import copy
import dataclasses
from typing import Any

from keystoneauth1 import exceptions as keystone_exceptions
from openstack import exceptions as sdk_exceptions
from oslo_context import context as oslo_context

from nova_plugin import compat
from nova_plugin.one_time_use import records

# The first version with consumer generations.
_VERSION = '1.28'


class PlacementError(Exception):
    """Placement did not answer, or refused. A write may have been made."""


class Conflict(PlacementError):
    """A write was not made, because another writer came first."""


class NoInventory(PlacementError):
    """Nova has yet to write a provider's inventory of the device's class."""

    def __init__(self, provider: str, has_reservation: bool) -> None:
        super().__init__(f'Provider {provider} has no inventory.')
        #: Whether another class is reserved. It may be the device's old one.
        self.has_reservation = has_reservation


@dataclasses.dataclass(frozen=True)
class Provider:
    uuid: str
    generation: int


@dataclasses.dataclass(frozen=True)
class Inventory:
    """A provider's inventory of the resource class of its device.

    ``provider.yaml`` can give the provider other classes, which are kept.
    """

    provider: str
    resource_class: str
    body: dict[str, Any]

    @property
    def is_reserved(self) -> bool:
        return _is_reserved(self.body['inventories'][self.resource_class])

    @property
    def version(self) -> records.Reservation:
        return records.Reservation(
            self.provider,
            self.resource_class,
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

    def providers(
        self, root: str, one_time_use: bool = False
    ) -> dict[str, Provider]:
        """Return a compute node's providers, by name.

        :param one_time_use: Only those that Nova tracks as one-time-use.
        """
        url = f'/resource_providers?in_tree={root}'
        if one_time_use:
            url += f'&required={compat.ONE_TIME_USE_TRAIT}'
        return {
            provider['name']: Provider(
                provider['uuid'], provider['generation']
            )
            for provider in self._request('get', url)['resource_providers']
        }

    def inventory(
        self, provider: str, resource_class: str | None
    ) -> Inventory:
        body = self._request('get', _inventories(provider))
        classes = body['inventories']
        if not resource_class or resource_class not in classes:
            raise NoInventory(
                provider, any(map(_is_reserved, classes.values()))
            )
        return Inventory(provider, resource_class, body)

    def reserve(self, inventory: Inventory, reserved: bool) -> Inventory:
        """Reserve the whole inventory, or none of it.

        :raises Conflict: If the provider has changed since it was read.
        """
        body = copy.deepcopy(inventory.body)
        values = body['inventories'][inventory.resource_class]
        values['reserved'] = values['total'] if reserved else 0
        provider = inventory.provider
        self.client.invalidate_resource_provider(provider, cacheonly=True)
        return dataclasses.replace(
            inventory, body=self._request('put', _inventories(provider), body)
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
            raise PlacementError(
                f'Consumer {consumer} has no allocation on provider {old}.'
            )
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


def _is_reserved(values: dict[str, Any]) -> bool:
    return bool(values['reserved'] >= values['total'])


def _inventories(provider: str) -> str:
    return f'/resource_providers/{provider}/inventories'
