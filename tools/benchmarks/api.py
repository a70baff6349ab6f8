"""Measures Outfitter's compute API against upstream Nova's."""

from collections.abc import Iterator
import contextlib
import functools
import subprocess
from typing import Any

from nova import config
from nova import context
from nova import objects
import webob

from benchmarks import arguments
from benchmarks import report
from benchmarks import timing

_REQUESTS = 600
_AUDITS = 5
_FLAVORS = 1000
# The first is the cheapest request, so any overhead shows most there.
_PATHS = ('/', '/flavors/detail', '/servers/detail')
_SPECS = {
    'hw:cpu_policy': 'dedicated',
    'hw:numa_nodes': '2',
    'hw:mem_page_size': '2MB',
    'hw_rng:allowed': 'true',
}
# Repeated to 255 characters, these are what makes a pattern backtrack.
_UNITS = ('1', 'a', '1,', '1-', 'a:1 , ', '^1,', '0-4095,', ' ', 'a,', '1.')


def _get(application: Any, path: str) -> None:
    request = webob.Request.blank(path, base_url='http://localhost/v2.1')
    request.headers['OpenStack-API-Version'] = 'compute 2.100'
    request.environ['nova.context'] = context.RequestContext(
        'user', 'project', is_admin=True, roles=['admin', 'member', 'reader']
    )
    response = request.get_response(application)
    assert response.status_int == 200, response.text


def _router_rows() -> Iterator[report.Row]:
    # These define objects, which have to be registered first.
    from nova.api.openstack.compute import routes

    from nova_plugin.api import router

    routers = (routes.APIRouterV21(), router.Router())
    for path in _PATHS:
        calls = [functools.partial(_get, app, path) for app in routers]
        upstream, ours = (
            median * 1000 for median in timing.medians(calls, _REQUESTS)
        )
        yield report.Row(
            f'GET {path}, ms',
            upstream,
            ours,
            'ratio <= 1.05',
            ours <= upstream * 1.05,
            [],
        )


def _value_row() -> report.Row:
    from nova.api.validation.extra_specs import validators

    from nova_plugin.api import extra_spec_validation

    registry, nova_validators = (
        extra_spec_validation.get_registry(),
        extra_spec_validation.get_nova_validators(),
    )
    texts = [(unit * 255)[:254] + end for unit in _UNITS for end in '1!']
    keys = [definition.key(num='1') for definition in registry.definitions]
    pairs = [(key, text) for key in keys for text in texts]
    pairs += [
        ((prefix + text)[:255], '1')
        for prefix in ('', 'hw:', 'trait:')
        for text in texts
    ]

    def check(key: str, value: str) -> None:
        registry.examine.cache_clear()
        registry.examine(key, value)
        nova_validators.refusal(key, value)

    def check_upstream() -> None:
        with contextlib.suppress(Exception):
            validators.validate('hw:pmem', 'a' * 24 + '!')

    ours = 1000 * max(
        timing.medians([functools.partial(check, *pair)], 3)[0]
        for pair in pairs
    )
    return report.Row(
        'Slowest value, ms (stock: 25 characters; ours: 255)',
        *(
            timing.seconds(check_upstream) * 1000,
            ours,
            '<= 10',
            ours <= 10,
            [],
        ),
    )


def _audit_row() -> report.Row:
    def command(*words: str) -> None:
        subprocess.run(
            ['openstack', 'flavor', *words], capture_output=True, check=True
        )

    with contextlib.ExitStack() as stack:
        for number in range(_FLAVORS):
            flavor = objects.Flavor(
                context.get_admin_context(),
                name=f'bench-{number}',
                flavorid=f'bench-{number}',
                vcpus=2 * (1 + number % 32),
                memory_mb=1024 * (1 + number % 64),
                root_gb=10,
                extra_specs={
                    **_SPECS,
                    f'trait:CUSTOM_BENCH_{number}': 'required',
                    'quota:vif_inbound_average': str(number),
                },
            )
            flavor.create()
            stack.callback(flavor.destroy)
        upstream, ours = timing.medians(
            [
                functools.partial(command, 'list', '--all', '--long'),
                functools.partial(command, 'validate', '--all'),
            ],
            _AUDITS,
        )
    return report.Row(
        f'{_FLAVORS} flavors, s (stock: list --long; ours: validate)',
        *(upstream, ours, 'ratio <= 3', ours <= upstream * 3, []),
    )


def main() -> None:
    as_json = arguments.parse(arguments.parser('api')).json
    objects.register_all()
    config.parse_args(['nova'])
    rows = [*_router_rows(), _value_row(), _audit_row()]
    report.show(rows, as_json)


if __name__ == '__main__':
    main()
