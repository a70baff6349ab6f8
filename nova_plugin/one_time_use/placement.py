"""The reservations of one-time-use devices, as Placement has them now.

Nova's provider tree is a cache that can be minutes old, so it is not asked.
"""

import dataclasses
from typing import Any

from keystoneauth1 import exceptions as keystone_exceptions
from nova import exception

# The first version that lets ``reserved`` equal ``total``.
_VERSION = '1.26'
_ATTEMPTS = 4


class PlacementError(Exception):
    """Placement did not answer, or refused."""


class AlreadyBurned(PlacementError):
    """The device was reserved by the time that we came to burn it."""


@dataclasses.dataclass(frozen=True)
class Placement:
    client: Any

    def allocated_providers(self, context: Any, consumer: str) -> set[str]:
        try:
            found = self.client.get_allocs_for_consumer(context, consumer)
        except (
            exception.ConsumerAllocationRetrievalFailed,
            keystone_exceptions.ClientException,
        ) as exc:
            raise PlacementError(str(exc)) from exc
        return set(found['allocations'])

    def is_burned(self, context: Any, provider: str) -> bool:
        return _reserved(self._inventories(context, provider))

    def burn(self, context: Any, provider: str) -> None:
        """Reserve all of a provider, which must not be reserved yet."""
        for _ in range(_ATTEMPTS):
            body = self._inventories(context, provider)
            if _reserved(body):
                raise AlreadyBurned(f'provider {provider} is reserved')
            for inventory in body['inventories'].values():
                inventory['reserved'] = inventory['total']
            response = self._request('put', context, provider, body)
            # A conflict is another writer's change of the generation.
            if response.status_code != 409:
                break
        _raise_unless_ok(response)

    def _inventories(self, context: Any, provider: str) -> dict[str, Any]:
        response = self._request('get', context, provider)
        _raise_unless_ok(response)
        body: dict[str, Any] = response.json()
        if not body['inventories']:
            raise PlacementError(f'provider {provider} has no inventory')
        return body

    def _request(
        self, method: str, context: Any, provider: str, *body: object
    ) -> Any:
        # Whatever is learnt or changed here, Nova's copy is then out of date.
        self.client.invalidate_resource_provider(provider, cacheonly=True)
        try:
            return getattr(self.client, method)(
                f'/resource_providers/{provider}/inventories',
                *body,
                version=_VERSION,
                global_request_id=context.global_id,
            )
        except keystone_exceptions.ClientException as exc:
            raise PlacementError(str(exc)) from exc


def _reserved(body: dict[str, Any]) -> bool:
    return any(x['reserved'] for x in body['inventories'].values())


def _raise_unless_ok(response: Any) -> None:
    if response.status_code != 200:
        raise PlacementError(f'{response.status_code} {response.text}')
