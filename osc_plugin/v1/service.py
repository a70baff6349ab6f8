"""The ``openstack outfitter service list`` command."""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from keystoneauth1 import exceptions as auth_exceptions
from openstack import exceptions as sdk_exceptions
from osc_lib.cli import format_columns

from osc_plugin import base
from osc_plugin import rollout
from osc_plugin import services
from osc_plugin.v1 import common
from outfitter import parts

_COLUMNS = ('Host', 'Binary', 'Version', 'Features', 'Alive', 'Status')
_SERVICE_TYPES = ('compute', 'network', 'baremetal')


class ListService(common.Lister):
    """List Outfitter's version and features in each service on each host"""

    _has_problem = False

    def get_parser(self, prog_name: str) -> Any:
        parser = super().get_parser(prog_name)
        parser.add_argument(
            '--check',
            action='store_true',
            help=(
                'Exit with 1 if a service was missed, is outdated or is down, '
                'or if a request failed'
            ),
        )
        parser.add_argument(
            '--expect',
            action='append',
            default=[],
            choices=list(map(str, parts.Feature)),
            help=(
                'A feature that should be on, even if no host has it (repeat '
                'option to expect multiple features)'
            ),
        )
        parser.add_argument(
            '--service',
            action='append',
            choices=_SERVICE_TYPES,
            help=(
                "List only this service's hosts (repeat option to list "
                'multiple services). Default: all that are in the catalog'
            ),
        )
        return parser

    def take_action(
        self, parsed_args: argparse.Namespace
    ) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        types = parsed_args.service or list(
            filter(self._is_in_catalog, _SERVICE_TYPES)
        )
        if not types:
            self._problem(
                'The catalog has no compute, network or baremetal service. '
                "Check the region's name."
            )
        found: list[services.Service] = []
        for service_type in filter(types.__contains__, _SERVICE_TYPES):
            try:
                found += self._list(
                    service_type, found, bool(parsed_args.service)
                )
            except sdk_exceptions.HttpException as exc:
                self._problem(
                    f'The {service_type} hosts are not listed: '
                    f'{common.message_of(exc)} To use other credentials for '
                    f'them, choose services with --service.'
                )
            except (
                auth_exceptions.ClientException,
                sdk_exceptions.SDKException,
            ) as exc:
                self._problem(
                    f'The {service_type} hosts are not listed: {exc}'
                )
        for name in rollout.unmet(found, parsed_args.expect):
            self._problem(f'No host that is listed has {name}.')
        found.sort(key=lambda service: (service.binary, service.host))
        statuses = rollout.judge(found, parsed_args.expect)
        self._has_problem |= any(status.is_problem for status in statuses)
        self.fails = parsed_args.check and self._has_problem
        return _COLUMNS, [
            (
                *(service.host, service.binary, service.version),
                format_columns.ListColumn(service.features or []),
                *(service.is_alive, status.value),
            )
            for service, status in zip(found, statuses, strict=True)
        ]

    def _is_in_catalog(self, service_type: str) -> bool:
        """Say whether the region has it, even if only on another interface."""
        manager = self.app.client_manager
        if not (token := manager.auth_ref):
            return True
        endpoints = token.service_catalog.get_endpoints_data(
            service_type=service_type, region_name=manager.region_name or None
        )
        return any(endpoints.values())

    def _list(
        self,
        service_type: str,
        listed: Sequence[services.Service],
        is_named: bool,
    ) -> list[services.Service]:
        if service_type == 'network':
            network = common.network(self.app)
            hypervisors = self._hypervisors(listed)
            agents = list(services.Service.of_agents(network, hypervisors))
            if not (agents or any(network.agents())):
                # Neutron hides the agents, and does not refuse the request.
                self._problem(
                    'Neutron lists no agent. Only an admin sees them.'
                )
            return agents
        connect = (
            common.compute if service_type == 'compute' else common.baremetal
        )
        proxy = connect(self.app)
        if base.is_offered(proxy, services.VERSION):
            return list(services.Service.of(proxy))
        # A cloud need not have Outfitter in every service.
        self._has_problem |= is_named
        self.app.stderr.write(
            f'The {service_type} hosts are not listed, as that needs '
            f"Outfitter API {services.VERSION} in this cloud's {service_type} "
            f'API.\n'
        )
        return []

    def _hypervisors(
        self, listed: Sequence[services.Service]
    ) -> Mapping[str, bool]:
        """Return the hosts that run guests, and whether each is disabled."""
        if listed:
            return {
                service.host: service.is_disabled
                for service in listed
                if service.needs_outfitter
            }
        if not self._is_in_catalog('compute'):
            return {}
        return {
            service.host: service.status == 'disabled'
            for service in common.compute(self.app).services(
                binary=parts.Binary.COMPUTE.value
            )
        }

    def _problem(self, message: str) -> None:
        self._has_problem = True
        self.app.stderr.write(f'{message}\n')
