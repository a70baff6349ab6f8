"""Nova's scheduler, with its end of the interface in ``scheduler_rpcapi``."""

from typing import Any

from nova.scheduler import manager
import oslo_messaging

from nova_plugin import scheduler_rpcapi
from nova_plugin.scheduler import capacity
from nova_plugin.scheduler import diagnosis
from nova_plugin.scheduler import dry_run
from nova_plugin.scheduler import notes


class SchedulerManager(manager.SchedulerManager):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.additional_endpoints.append(Endpoint(self))


class Endpoint:
    target = oslo_messaging.Target(
        namespace=scheduler_rpcapi.NAMESPACE, version=scheduler_rpcapi.VERSION
    )

    def __init__(self, scheduler: SchedulerManager) -> None:
        self._scheduler = scheduler

    def explain(self, context: Any, request_spec: Any) -> dict[str, Any]:
        run = self._run(context, request_spec)
        hosts = [
            {**dry_run.name_of(host), 'hypervisor_type': host.hypervisor_type}
            for host in run.accepted
        ]
        return {**self._outcome(run), 'hosts': hosts}

    def count_capacity(
        self, context: Any, request_spec: Any
    ) -> dict[str, Any]:
        run = self._run(context, request_spec)
        return {**self._outcome(run), **capacity.count(run)}

    def _run(self, context: Any, request_spec: Any) -> dry_run.DryRun:
        return dry_run.DryRun(
            context.elevated(),
            self._scheduler.host_manager,
            self._scheduler.placement_client,
            request_spec,
        )

    def _outcome(self, run: dry_run.DryRun) -> dict[str, Any]:
        reasons = [] if run.accepted else diagnosis.Diagnosis(run).reasons()
        return {
            'scheduler': self._scheduler.host,
            'request_filters': run.request.filters_run,
            'host_filters': run.filters.enabled_names,
            'reasons': [reason.view(hosts) for reason, hosts in reasons],
            'notes': list(notes.of(run)),
        }
