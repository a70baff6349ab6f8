"""What the check of one feature found, and the result that reports it."""

from collections.abc import Sequence
import dataclasses

from oslo_upgradecheck import upgradecheck

from outfitter import config_files
from outfitter import options
from outfitter import upstream
from outfitter.status import probe


@dataclasses.dataclass
class Verdict:
    #: The contracts of the feature's parts, which are all with one service.
    contracts: Sequence[upstream.Contract]
    #: That service's configuration.
    settings: config_files.Settings
    #: Whether any part of the feature is enabled on this host.
    is_wanted: bool
    #: Problems that stop a service, or leave something unprotected.
    failures: list[str] = dataclasses.field(default_factory=list)
    #: Problems that leave the feature incomplete.
    warnings: list[str] = dataclasses.field(default_factory=list)
    #: Parts that may be missing, though this host cannot show it.
    doubts: list[str] = dataclasses.field(default_factory=list)
    #: What an operator may want to know, though nothing is wrong.
    notes: list[str] = dataclasses.field(default_factory=list)

    def can_import_service(self) -> bool:
        """Whether the service is installed, and its contracts hold."""
        return self._refusal() is None

    def result(self, is_expected: bool) -> upgradecheck.Result:
        """:param is_expected: Whether the feature has to be on."""
        failures, warnings = list(self.failures), list(self.warnings)
        if is_expected and not self.is_wanted:
            failures.append('It is expected to be on, on this host.')
        service = self.contracts[0]
        caution = []
        if not service.installed:
            name = service.distribution
            if self.is_wanted:
                warnings.append(
                    f'This Python environment has no {name}. Install '
                    f"Outfitter in {name}'s environment, and run the check "
                    f'from there.'
                )
        elif refusal := self._refusal():
            (failures if self.is_wanted else warnings).append(str(refusal))
        elif service.is_unknown_release and self.is_wanted:
            caution.append(service.untested_warning())
        is_failure = failures or (is_expected and warnings)
        warnings += self.doubts
        code = upgradecheck.Code.SUCCESS
        if is_failure:
            code = upgradecheck.Code.FAILURE
        elif warnings or caution:
            code = upgradecheck.Code.WARNING
        state = 'Half enabled.' if failures or warnings else 'On.'
        sentences = [state if self.is_wanted else 'Off.']
        sentences += dict.fromkeys(
            [*failures, *warnings, *caution, *self.notes]
        )
        return upgradecheck.Result(code, ' '.join(sentences))

    def _refusal(self) -> upstream.UnsupportedService | None:
        service = self.contracts[0]
        try:
            service.check_release(
                self.settings.get(
                    options.GROUP.name, options.ALLOW_UNKNOWN_RELEASE
                )
            )
        except upstream.UnsupportedService as exc:
            return exc
        problems = probe.problems(self.contracts) if self.is_wanted else []
        return service.refusal(problems) if problems else None
